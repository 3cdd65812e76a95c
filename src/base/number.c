#include "base/number.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

typedef struct locale_switch {
    locale_t plain;
    locale_t previous;
} locale_switch;

/* glibc hands out a constant for "C", so this neither allocates nor fails there. */
static locale_switch enter_plain_locale(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);

    return (locale_switch){plain, plain ? uselocale(plain) : (locale_t)0};
}

static void leave_plain_locale(locale_switch entered)
{
    if (entered.plain) {
        uselocale(entered.previous);
        freelocale(entered.plain);
    }
}

int wr_vsnprintf(char *out, size_t size, const char *format, va_list arguments)
{
    locale_switch entered = enter_plain_locale();
    int length = vsnprintf(out, size, format, arguments);

    leave_plain_locale(entered);
    return length;
}

int wr_snprintf(char *out, size_t size, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = wr_vsnprintf(out, size, format, arguments);
    va_end(arguments);
    return length;
}

double wr_strtod(const char *text, char **end)
{
    locale_switch entered = enter_plain_locale();
    double number = strtod(text, end);

    leave_plain_locale(entered);
    return number;
}

/* Gives the significant digits of a positive number, with no trailing zeros, and returns its decimal exponent. */
static int shortest_digits(double number, char digits[WR_NUMBER_SIZE])
{
    char text[WR_NUMBER_SIZE];
    int count = number < DBL_MIN ? 1 : DBL_DIG;

    for (;; count++) {
        wr_snprintf(text, sizeof text, "%#.*e", count - 1, number);
        double back = wr_strtod(text, NULL);
        if (back == number || count == DBL_DECIMAL_DIG)
            break;
        /* Above a power of two the doubles are twice as far apart, so the next decimal up may still read back. */
        if (back < number && text[count] != '9' && text[count] != '.') {
            text[count]++;
            if (wr_strtod(text, NULL) == number)
                break;
        }
    }
    int exponent = (int)strtol(text + count + 2, NULL, 10);
    digits[0] = text[0];
    memcpy(digits + 1, text + 2, (size_t)count - 1);
    while (count > 1 && digits[count - 1] == '0')
        count--;
    digits[count] = '\0';
    return exponent;
}

size_t wr_double_repr(double number, char out[WR_NUMBER_SIZE])
{
    static const char zeros[] = "0000000000000000";
    const char *sign = signbit(number) ? "-" : "";
    char digits[WR_NUMBER_SIZE];

    if (isnan(number))
        return (size_t)snprintf(out, WR_NUMBER_SIZE, "nan");
    if (isinf(number) || number == 0)
        return (size_t)snprintf(out, WR_NUMBER_SIZE, "%s%s", sign, number == 0 ? "0.0" : "inf");
    int exponent = shortest_digits(fabs(number), digits);
    int count = (int)strlen(digits);
    if (exponent < -4 || exponent >= 16)
        return (size_t)snprintf(out, WR_NUMBER_SIZE, "%s%c%s%se%+03d", sign, digits[0], count > 1 ? "." : "",
                                digits + 1, exponent);
    if (exponent < 0)
        return (size_t)snprintf(out, WR_NUMBER_SIZE, "%s0.%.*s%s", sign, -exponent - 1, zeros, digits);
    if (count <= exponent + 1)
        return (size_t)snprintf(out, WR_NUMBER_SIZE, "%s%s%.*s.0", sign, digits, exponent + 1 - count, zeros);
    return (size_t)snprintf(out, WR_NUMBER_SIZE, "%s%.*s.%s", sign, exponent + 1, digits, digits + exponent + 1);
}

bool wr_scan_u64(const char **cursor, uint64_t *number)
{
    const char *at = *cursor;
    uint64_t total = 0;

    while (*at == ' ' || *at == '\t')
        at++;
    if (*at < '0' || *at > '9')
        return false;
    for (; *at >= '0' && *at <= '9'; at++) {
        if (__builtin_mul_overflow(total, 10, &total) || __builtin_add_overflow(total, *at - '0', &total))
            return false;
    }
    *cursor = at;
    *number = total;
    return true;
}

static const char *skip_white_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

bool wr_parse_u64(const char *text, uint64_t *number)
{
    text = skip_white_space(text);
    return wr_scan_u64(&text, number) && *skip_white_space(text) == '\0';
}

bool wr_parse_i64(const char *text, int64_t *number)
{
    uint64_t magnitude;

    text = skip_white_space(text);
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (*text < '0' || !wr_parse_u64(text, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *number = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool wr_parse_double(const char *text, double *number)
{
    char *end;

    *number = wr_strtod(text, &end);
    return end != text && *skip_white_space(end) == '\0';
}
