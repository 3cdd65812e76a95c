/* YAML as characters: encodings and tabs. */
#include <string.h>
#include <yaml.h>

#include "base/file.h"
#include "base/text.h"
#include "value/yaml_io.h"

typedef struct encoding {
    size_t unit; /* bytes */
    bool big_endian;
} encoding;

/* Without a byte-order mark, the NULs of the first character tell, since YAML starts in ASCII. */
static encoding detect(const unsigned char *bytes, size_t length)
{
    if (length >= 4 && bytes[0] == 0 && bytes[1] == 0 && bytes[3] != 0)
        return (encoding){4, true};
    if (length >= 4 && bytes[0] != 0 && bytes[2] == 0 && bytes[3] == 0 && (bytes[1] == 0 || bytes[1] == 0xFE))
        return (encoding){4, false};
    if (length >= 2 && ((bytes[0] == 0xFE && bytes[1] == 0xFF) || (bytes[0] == 0 && bytes[1] != 0)))
        return (encoding){2, true};
    if (length >= 2 && ((bytes[0] == 0xFF && bytes[1] == 0xFE) || (bytes[0] != 0 && bytes[1] == 0)))
        return (encoding){2, false};
    return (encoding){1, false};
}

static uint32_t unit_at(const char *bytes, encoding form)
{
    uint32_t unit = 0;

    for (size_t i = 0; i < form.unit; i++)
        unit = unit << 8 | (unsigned char)bytes[form.big_endian ? i : form.unit - 1 - i];
    return unit;
}

static void add_utf8(wr_buffer *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    size_t extra = (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    unsigned char bytes[4];

    for (size_t i = extra; i > 0; i--, point >>= 6)
        bytes[i] = 0x80 | (point & 0x3F);
    bytes[0] = (unsigned char)(leads[extra] | point);
    wr_buffer_add(out, bytes, extra + 1);
}

/* False at the first malformed character. */
static bool convert(const wr_buffer *bytes, encoding form, wr_buffer *out)
{
    for (size_t at = 0; at + form.unit <= bytes->length; at += form.unit) {
        uint32_t point = unit_at(bytes->data + at, form);
        uint32_t next = form.unit == 2 && at + 4 <= bytes->length ? unit_at(bytes->data + at + 2, form) : 0;

        if (point >> 10 == 0xD800 >> 10 && next >> 10 == 0xDC00 >> 10) {
            point = 0x10000 + ((point & 0x3FF) << 10 | (next & 0x3FF));
            at += 2;
        }
        if (point > 0x10FFFF || (point >= 0xD800 && point < 0xE000))
            return false;
        add_utf8(out, point);
    }
    return bytes->length % form.unit == 0;
}

static void prefix_position(const char *name, const char *text, size_t offset, wattrun_error *err)
{
    size_t line = 1;
    size_t column = 1;

    for (size_t i = 0; i < offset; i++) {
        bool ends_line = text[i] == '\n' || (text[i] == '\r' && (i + 1 == offset || text[i + 1] != '\n'));

        line += ends_line;
        column = ends_line ? 1 : column + ((text[i] & 0xC0) != 0x80);
    }
    wr_error_prefix(err, "%s:%zu:%zu: ", name, line, column);
}

size_t wr_plain_ascii_run(const char *text, size_t length)
{
    const uint64_t ones = 0x0101010101010101U;
    size_t at = 0;

    /* Eight at a time: a byte outside 0x20 to 0x7E gets its top bit set by one of these. */
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        if (((word - ones * 0x20) | (word + ones) | word) & ones * 0x80)
            break;
    }
    while (at < length && text[at] >= ' ' && text[at] < 0x7F)
        at++;
    return at;
}

static wattrun_status check_characters(const char *name, const wr_buffer *text, wattrun_error *err)
{
    for (size_t at = 0, step; (at += wr_plain_ascii_run(wr_buffer_text(text) + at, text->length - at)) < text->length;
         at += step) {
        uint32_t point = (unsigned char)text->data[at];

        step = point < 0x80 ? 1 : wr_utf8_decode(text->data + at, text->length - at, &point);
        if (step == 0)
            wr_error_set(err, WATTRUN_ERROR_INVALID,
                         "the byte 0x%02X is not UTF-8: save the file with the UTF-8 encoding",
                         (unsigned char)text->data[at]);
        else if ((point < ' ' && point != '\t' && point != '\n' && point != '\r') ||
                 (point >= 0x7F && point < 0xA0 && point != 0x85))
            wr_error_set(err, WATTRUN_ERROR_INVALID, "the control character U+%04X is not allowed in YAML", point);
        else
            continue;
        prefix_position(name, text->data, at, err);
        return WATTRUN_ERROR_INVALID;
    }
    return WATTRUN_OK;
}

wattrun_status wr_yaml_decode(const char *name, wr_buffer *bytes, wattrun_error *err)
{
    encoding form = detect((const unsigned char *)wr_buffer_text(bytes), bytes->length);
    size_t marks = 0;

    if (form.unit > 1) {
        wr_buffer text = {0};
        bool whole = convert(bytes, form, &text);

        wr_buffer_free(bytes);
        *bytes = text;
        if (!whole) {
            wr_error_set(err, WATTRUN_ERROR_INVALID, "broken UTF-%zu: save the file with the UTF-8 encoding",
                         form.unit * 8);
            prefix_position(name, wr_buffer_text(bytes), bytes->length, err);
            return WATTRUN_ERROR_INVALID;
        }
    }
    WR_TRY(wr_buffer_check(bytes, err));
    while (wr_text_starts_with(wr_buffer_text(bytes) + marks, "\xEF\xBB\xBF"))
        marks += 3;
    if (marks > 0) {
        memmove(bytes->data, bytes->data + marks, bytes->length - marks);
        wr_buffer_truncate(bytes, bytes->length - marks);
    }
    return check_characters(name, bytes, err);
}

wattrun_status wr_yaml_file_text(const char *path, wr_buffer *text, wattrun_error *err)
{
    WR_TRY(wr_file_read(path, WR_YAML_LARGEST_BYTES, text, err));
    return wr_yaml_decode(path, text, err);
}

/* libyaml counts characters, not bytes. */
typedef struct cursor {
    const char *at;
    const char *end;
    size_t index;
} cursor;

typedef enum stretch {
    BETWEEN_TOKENS,
    TABS_REFUSED,
    TABS_ALLOWED,
} stretch;

/* False with the cursor on a tab that PyYAML refuses. */
static bool advance(cursor *place, size_t index, stretch kind)
{
    bool allowed = kind == TABS_ALLOWED;

    for (; place->index < index && place->at < place->end; place->index++) {
        if (*place->at == '\t' && !allowed)
            return false;
        if (kind == BETWEEN_TOKENS)
            allowed = *place->at == '#' || (allowed && *place->at != '\n' && *place->at != '\r');
        do
            place->at++;
        while (place->at < place->end && (*place->at & 0xC0) == 0x80);
    }
    return true;
}

wattrun_status wr_yaml_refuse_tabs(const wr_yaml_input *input, wattrun_error *err)
{
    cursor place = {input->text, input->text + input->length, 0};
    wattrun_status status = WATTRUN_OK;
    yaml_parser_t scanner;
    yaml_token_t token;

    if (!memchr(input->text, '\t', input->length))
        return WATTRUN_OK;
    if (!yaml_parser_initialize(&scanner))
        return wr_fail_memory(err);
    yaml_parser_set_input_string(&scanner, (const unsigned char *)input->text, input->length);
    while (status == WATTRUN_OK && place.at < place.end && !scanner.stream_end_produced) {
        if (!yaml_parser_scan(&scanner, &token)) {
            status = wr_fail_memory(err);
            break;
        }
        bool is_text = token.type == YAML_SCALAR_TOKEN && token.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
        if (!advance(&place, token.start_mark.index, BETWEEN_TOKENS) ||
            !advance(&place, token.end_mark.index, is_text ? TABS_ALLOWED : TABS_REFUSED)) {
            status = wr_fail(err, WATTRUN_ERROR_INVALID, WR_YAML_TAB_ADVICE);
            prefix_position(input->name, input->text, (size_t)(place.at - input->text), err);
        }
        yaml_token_delete(&token);
    }
    yaml_parser_delete(&scanner);
    return status;
}
