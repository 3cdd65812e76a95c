#include "recipe/words.h"

#include <string.h>

#include "base/text.h"
#include "value/python.h"

static bool is_among(char c, const char *characters)
{
    return c != '\0' && strchr(characters, c);
}

static bool starts_identifier(char c)
{
    return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

const char *wr_skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

const char *wr_skip_identifier(const char *at, const char *end)
{
    if (at == end || !starts_identifier(*at))
        return at;
    while (at < end && (starts_identifier(*at) || wr_is_digit(*at) || *at == '-'))
        at++;
    return at;
}

const char *wr_skip_unsigned(const char *at, const char *end)
{
    return at + (at < end && *at == '0' ? 1 : wr_digit_run(at, end));
}

static bool blanks_end_word(const char *after, const char *end, unsigned flags)
{
    if (after == end)
        return flags & WR_WORD_TRIMMED;
    return is_among(*after, ",]}()=") || (*after == ':' && (flags & WR_WORD_IS_KEY));
}

const char *wr_word_scan(const char *at, const char *end, unsigned flags, wr_buffer *text)
{
    while (at < end && !wr_opens_interpolation(at, end)) {
        const char *next = at + 1;

        if (*at == '\\' && next < end && is_among(*next, "\\()[]{}:=, \t")) {
            at = next++;
        } else if (*at == ' ' || *at == '\t') {
            next = wr_skip_blanks(at, end);
            if (blanks_end_word(next, end, flags))
                break;
        } else if (*at == ':' && !(flags & WR_WORD_IS_KEY)) {
            next = wr_skip_blanks(next, end);
        } else if (!starts_identifier(*at) && !wr_is_digit(*at) && !is_among(*at, "/-\\+.$%*@?|")) {
            break;
        }
        wr_buffer_add(text, at, (size_t)(next - at));
        at = next;
    }
    return at;
}

static const char *skip_sign(const char *at, const char *end)
{
    return at + (at < end && (*at == '+' || *at == '-'));
}

static bool is_word(const char *at, const char *end, const char *word)
{
    return wr_is_word_in_any_case(at, (size_t)(end - at), word);
}

wattrun_kind wr_word_kind(const char *at, const char *end)
{
    if (is_word(at, end, "null"))
        return WATTRUN_KIND_NULL;
    if (is_word(at, end, "true") || is_word(at, end, "false"))
        return WATTRUN_KIND_BOOL;
    const char *body = skip_sign(at, end);
    if (is_word(body, end, "inf") || is_word(body, end, "nan"))
        return WATTRUN_KIND_FLOAT;

    at = wr_skip_unsigned(body, end);
    size_t digits = (size_t)(at - body);
    if (digits > 0 && at == end)
        return WATTRUN_KIND_INT;
    if (at < end && *at == '.') {
        size_t fraction = wr_digit_run(at + 1, end);

        digits += fraction;
        at += 1 + fraction;
    }
    if (at < end && (*at | 0x20) == 'e') {
        const char *exponent = skip_sign(at + 1, end);

        at = wr_digit_run(exponent, end) > 0 ? exponent + wr_digit_run(exponent, end) : at;
    }
    return digits > 0 && at == end ? WATTRUN_KIND_FLOAT : WATTRUN_KIND_STRING;
}

wattrun_status wr_word_read(const char *at, const char *end, wattrun_value **out, wattrun_error *err)
{
    size_t length = (size_t)(end - at);

    switch (wr_word_kind(at, end)) {
    case WATTRUN_KIND_NULL:
        return wr_value_finish(wr_null(), out, err);
    case WATTRUN_KIND_BOOL:
        return wr_value_finish(wr_bool(is_word(at, end, "true")), out, err);
    case WATTRUN_KIND_INT:
        return wr_python_int(at, length, out, err);
    case WATTRUN_KIND_FLOAT:
        return wr_python_float(at, length, out, err);
    default:
        return wr_value_finish(wr_string_sized(at, length), out, err);
    }
}

void wr_set_unexpected(wattrun_error *err, wattrun_status status, const char *start, const char *at, const char *end,
                       const char *expected)
{
    size_t position = 1;
    uint32_t point;

    if (at == end) {
        wr_error_set(err, status, "expected %s at the end", expected);
        return;
    }
    for (; start < at; start++)
        position += (*start & 0xC0) != 0x80;
    size_t size = wr_utf8_decode(at, (size_t)(end - at), &point);
    wr_error_set(err, status, "expected %s at character %zu, not '%.*s'", expected, position, size > 0 ? (int)size : 1,
                 at);
}
