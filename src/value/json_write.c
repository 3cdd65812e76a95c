/* json-c's own writer is not used because its floats are not the shortest that read back. */
#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "base/text.h"
#include "value/json.h"

static void write_escape(wr_buffer *out, unsigned char byte)
{
    if (byte == '"' || byte == '\\')
        wr_buffer_printf(out, "\\%c", byte);
    else if (byte == '\n' || byte == '\t')
        wr_buffer_add_text(out, byte == '\n' ? "\\n" : "\\t");
    else
        wr_buffer_printf(out, "\\u%04x", byte < 0x80 ? byte : 0xDC00 + byte);
}

void wr_json_write_string(wr_buffer *out, const char *text, size_t length)
{
    size_t written = 0;

    wr_buffer_add_char(out, '"');
    for (size_t at = 0; at < length;) {
        uint32_t point;
        size_t step = wr_utf8_decode(text + at, length - at, &point);

        if (step > 0 && point >= 0x20 && point != '"' && point != '\\' && (point < 0x7F || point >= 0xA0)) {
            at += step;
            continue;
        }
        wr_buffer_add(out, text + written, at - written);
        if (step > 1)
            wr_buffer_printf(out, "\\u%04x", point);
        else
            write_escape(out, (unsigned char)text[at]);
        at += step > 1 ? step : 1;
        written = at;
    }
    wr_buffer_add(out, text + written, length - written);
    wr_buffer_add_char(out, '"');
}

static void write_float(wr_buffer *out, double number, unsigned flags)
{
    char text[WR_NUMBER_SIZE];

    if (isfinite(number))
        wr_buffer_add(out, text, wr_double_repr(number, text));
    else if (flags & WATTRUN_JSON_NAN)
        wr_buffer_add_text(out, isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
    else
        wr_buffer_add_text(out, "null");
}

static void start_line(wr_buffer *out, unsigned flags, size_t depth)
{
    if (flags & WATTRUN_JSON_PRETTY) {
        wr_buffer_add_char(out, '\n');
        wr_buffer_add_repeated(out, ' ', depth * 2);
    }
}

static void write_value(wr_buffer *out, const wattrun_value *value, unsigned flags, size_t depth);

static void write_key(wr_buffer *out, const wattrun_value *key, unsigned flags)
{
    const char *quote = key->kind == WATTRUN_KIND_STRING ? "" : "\"";

    wr_buffer_add_text(out, quote);
    write_value(out, key, WATTRUN_JSON_NAN, 0);
    wr_buffer_add_text(out, quote);
    wr_buffer_add_text(out, flags & WATTRUN_JSON_PRETTY ? ": " : ":");
}

static void write_container(wr_buffer *out, const wattrun_value *value, unsigned flags, size_t depth)
{
    const char *brackets = value->kind == WATTRUN_KIND_MAP ? "{}" : "[]";

    wr_buffer_add_char(out, brackets[0]);
    for (size_t i = 0; i < value->count; i++) {
        if (i > 0)
            wr_buffer_add_char(out, ',');
        start_line(out, flags, depth + 1);
        if (value->entries[i].key)
            write_key(out, value->entries[i].key, flags);
        write_value(out, value->entries[i].value, flags, depth + 1);
    }
    if (value->count > 0)
        start_line(out, flags, depth);
    wr_buffer_add_char(out, brackets[1]);
}

static void write_value(wr_buffer *out, const wattrun_value *value, unsigned flags, size_t depth)
{
    switch (value ? value->kind : WATTRUN_KIND_NULL) {
    case WATTRUN_KIND_NULL:
        wr_buffer_add_text(out, "null");
        break;
    case WATTRUN_KIND_BOOL:
        wr_buffer_add_text(out, value->boolean ? "true" : "false");
        break;
    case WATTRUN_KIND_INT:
        wr_buffer_printf(out, "%" PRId64, value->integer);
        break;
    case WATTRUN_KIND_BIG_INT:
        wr_buffer_add(out, value->text, value->length);
        break;
    case WATTRUN_KIND_FLOAT:
        write_float(out, value->number, flags);
        break;
    case WATTRUN_KIND_STRING:
        wr_json_write_string(out, value->text, value->length);
        break;
    default:
        write_container(out, value, flags, depth);
    }
}

void wr_json_write(wr_buffer *out, const wattrun_value *value, unsigned flags)
{
    out->failed |= value && value->failed;
    write_value(out, value, flags, 0);
    start_line(out, flags, 0);
}

wattrun_status wattrun_value_to_json(const wattrun_value *value, unsigned flags, char **text, wattrun_error *err)
{
    wr_buffer out = {0};

    wr_json_write(&out, value, flags);
    return wr_buffer_take(&out, text, err);
}
