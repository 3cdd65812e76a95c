#include <math.h>
#include <string.h>

#include "value/integer.h"
#include "value/python.h"
#include "value/yaml_io.h"

#define DIGITS "0123456789"

static const char *const true_words[] = {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", NULL};
static const char *const false_words[] = {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", NULL};
static const char *const null_words[] = {"", "~", "null", "Null", "NULL", NULL};
static const char *const infinities[] = {".inf", ".Inf", ".INF", NULL};
static const char *const not_numbers[] = {".nan", ".NaN", ".NAN", NULL};

static bool is_among(const char *at, const char *end, const char *const *words)
{
    size_t length = (size_t)(end - at);

    for (; length <= sizeof "false" && *words; words++) {
        if ((length == 0 || **words == *at) && strlen(*words) == length && memcmp(*words, at, length) == 0)
            return true;
    }
    return false;
}

static const char *skip(const char *at, const char *end, const char *characters)
{
    while (at < end && *at != '\0' && strchr(characters, *at))
        at++;
    return at;
}

static bool is_made_of(const char *at, const char *end, const char *characters)
{
    return at < end && skip(at, end, characters) == end;
}

static const char *after_sign(const char *at, const char *end)
{
    return at + (at < end && (*at == '+' || *at == '-'));
}

/* Passes over fields of base 60, as in the :20:30 of 190:20:30. */
static const char *skip_minutes(const char *at, const char *end)
{
    while (end - at >= 2 && at[0] == ':' && wr_is_digit(at[1]))
        at += end - at >= 3 && at[1] <= '5' && wr_is_digit(at[2]) ? 3 : 2;
    return at;
}

/* The base of an integer without its sign, or 0 if it is not one. */
static unsigned integer_base(const char *at, const char *end)
{
    if (at == end || !wr_is_digit(*at))
        return 0;
    if (*at != '0') {
        at = skip(at, end, DIGITS "_");
        return at == end ? 10 : skip_minutes(at, end) == end ? 60 : 0;
    }
    if (end - at > 1 && at[1] == 'b')
        return is_made_of(at + 2, end, "01_") ? 2 : 0;
    if (end - at > 1 && at[1] == 'x')
        return is_made_of(at + 2, end, DIGITS "abcdefABCDEF_") ? 16 : 0;
    return is_made_of(at, end, "01234567_") ? 8 : 0;
}

static bool is_exponent(const char *at, const char *end, bool needs_sign)
{
    if (at == end || (*at | 0x20) != 'e')
        return false;
    const char *digits = after_sign(at + 1, end);
    return (!needs_sign || digits > at + 1) && is_made_of(digits, end, DIGITS);
}

/* YAML 1.1 wants a point and a signed exponent. OmegaConf drops both demands where single underscores part the digits
 * before the point. */
static bool is_float(const char *text, const char *end)
{
    const char *body = after_sign(text, end);

    if (is_among(body, end, infinities) || is_among(text, end, not_numbers))
        return true;
    bool starts_with_point = end - text >= 2 && text[0] == '.' && wr_is_digit(text[1]);
    if (!starts_with_point && (body == end || !wr_is_digit(*body)))
        return false;
    const char *whole_end = skip(body, end, DIGITS "_");
    bool relaxed = !starts_with_point && body + wr_digit_run(body, end) == whole_end;
    const char *point = skip_minutes(whole_end, end);
    if (point == end || *point != '.')
        return relaxed && is_exponent(whole_end, end, false);
    const char *rest = skip(point + 1, end, DIGITS "_");
    return rest == end || (point == whole_end && is_exponent(rest, end, !relaxed));
}

wattrun_kind wr_scalar_kind(const char *text, size_t length)
{
    const char *end = text + length;

    if (length == 0 || text[0] > '9') {
        if (length > strlen("false"))
            return WATTRUN_KIND_STRING;
        if (is_among(text, end, null_words))
            return WATTRUN_KIND_NULL;
        return is_among(text, end, true_words) || is_among(text, end, false_words) ? WATTRUN_KIND_BOOL
                                                                                   : WATTRUN_KIND_STRING;
    }
    if (integer_base(after_sign(text, end), end) != 0)
        return WATTRUN_KIND_INT;
    return is_float(text, end) ? WATTRUN_KIND_FLOAT : WATTRUN_KIND_STRING;
}

static wattrun_status read_bool(const char *text, size_t length, wattrun_value **out, wattrun_error *err)
{
    for (size_t i = 0; true_words[i]; i++) {
        bool truth = wr_is_word_in_any_case(text, length, true_words[i]);

        if (truth || wr_is_word_in_any_case(text, length, false_words[i]))
            return wr_value_finish(wr_bool(truth), out, err);
    }
    return wr_fail(err, WATTRUN_ERROR_INVALID, "'%.*s' is not a boolean", (int)length, text);
}

static wattrun_status read_int(const char *text, size_t length, wattrun_value **out, wattrun_error *err)
{
    const char *end = text + length;
    const char *body = after_sign(text, end);
    unsigned base = integer_base(body, end);

    if (base == 0 || ((base == 2 || base == 16) && is_made_of(body + 2, end, "_")))
        return wr_fail(err, WATTRUN_ERROR_INVALID, "'%.*s' is not an integer", (int)length, text);
    return wr_integer_read(text, length, base, out, err);
}

/* Sums the fields from the last, as PyYAML does, so that the rounding is the same. */
static wattrun_status sum_fields(const char *text, const char *end, double *total, wattrun_error *err)
{
    double weight = 1;

    for (*total = 0;; weight *= 60) {
        const char *field = end;
        wattrun_value *number;

        while (field > text && field[-1] != ':')
            field--;
        WR_TRY(wr_python_float(field, (size_t)(end - field), &number, err));
        *total += number->number * weight;
        wattrun_value_free(number);
        if (field == text)
            return WATTRUN_OK;
        end = field - 1;
    }
}

static wattrun_status read_float(const char *text, size_t length, wattrun_value **out, wattrun_error *err)
{
    wattrun_status status = WATTRUN_OK;
    wr_buffer body = {0};
    double magnitude = NAN;

    for (const char *at = after_sign(text, text + length); at < text + length; at++)
        wr_buffer_add(&body, at, *at != '_');
    const char *plain = wr_buffer_text(&body);
    if (body.failed)
        status = wr_fail_memory(err);
    else if (wr_is_word_in_any_case(plain, body.length, ".inf"))
        magnitude = INFINITY;
    else if (!wr_is_word_in_any_case(plain, body.length, ".nan"))
        status = sum_fields(plain, plain + body.length, &magnitude, err);
    wr_buffer_free(&body);
    WR_TRY(status);
    return wr_value_finish(wr_float(text[0] == '-' ? -magnitude : magnitude), out, err);
}

wattrun_status wr_scalar_read(const char *text, size_t length, wattrun_kind kind, wattrun_value **out,
                              wattrun_error *err)
{
    *out = NULL;
    switch (kind) {
    case WATTRUN_KIND_NULL:
        return wr_value_finish(wr_null(), out, err);
    case WATTRUN_KIND_BOOL:
        return read_bool(text, length, out, err);
    case WATTRUN_KIND_INT:
        return read_int(text, length, out, err);
    case WATTRUN_KIND_FLOAT:
        return read_float(text, length, out, err);
    default:
        return wr_value_finish(wr_string_sized(text, length), out, err);
    }
}
