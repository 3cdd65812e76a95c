#include "value/integer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_DIGITS = 4300,
    LIMB = 1000000000,
    LIMB_DIGITS = 9,
    MOST_LIMBS = MOST_DIGITS / LIMB_DIGITS + 2,
};

typedef struct wide {
    bool negative;
    bool overflowed;
    size_t count;               /* 0 for zero */
    uint32_t limbs[MOST_LIMBS]; /* least significant first */
} wide;

static void start(wide *number, bool negative)
{
    number->negative = negative;
    number->overflowed = false;
    number->count = 0;
}

static void push_carry(wide *number, uint64_t carry)
{
    for (; carry > 0 && !number->overflowed; carry /= LIMB) {
        number->overflowed = number->count == MOST_LIMBS;
        if (!number->overflowed)
            number->limbs[number->count++] = (uint32_t)(carry % LIMB);
    }
}

static void scale_and_add(wide *number, uint32_t factor, uint64_t carry)
{
    for (size_t i = 0; i < number->count; i++) {
        carry += (uint64_t)number->limbs[i] * factor;
        number->limbs[i] = (uint32_t)(carry % LIMB);
        carry /= LIMB;
    }
    push_carry(number, carry);
}

static void read_digits(wide *number, const char *at, const char *end, unsigned base)
{
    for (; at < end && !number->overflowed; at++) {
        if (*at >= '0' && *at <= '9')
            scale_and_add(number, base, (uint64_t)(*at - '0'));
        else if (base == 16 && (*at | 0x20) >= 'a' && (*at | 0x20) <= 'f')
            scale_and_add(number, base, (uint64_t)((*at | 0x20) - 'a') + 10);
    }
}

static void read_minutes(wide *number, const char *at, const char *end)
{
    while (at < end && !number->overflowed) {
        uint64_t field = 0;

        for (at++; at < end && *at != ':'; at++)
            field = *at == '_' ? field : field * 10 + (uint64_t)(*at - '0');
        scale_and_add(number, 60, field);
    }
}

static void widen(wide *number, const wattrun_value *value)
{
    if (value->kind == WATTRUN_KIND_BIG_INT) {
        start(number, value->text[0] == '-');
        read_digits(number, value->text, value->text + value->length, 10);
        return;
    }
    int64_t integer = value->kind == WATTRUN_KIND_BOOL ? value->boolean : value->integer;
    start(number, integer < 0);
    push_carry(number, integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer);
}

static bool fits_64_bits(const wide *number, int64_t *integer)
{
    uint64_t magnitude = 0;

    for (size_t i = number->count; i-- > 0;) {
        if (__builtin_mul_overflow(magnitude, LIMB, &magnitude) ||
            __builtin_add_overflow(magnitude, number->limbs[i], &magnitude))
            return false;
    }
    *integer = (int64_t)(number->negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + number->negative;
}

static wattrun_status finish(const wide *number, wattrun_value **out, wattrun_error *err)
{
    char text[MOST_LIMBS * LIMB_DIGITS + 2];
    size_t length = number->negative;
    int64_t integer;

    *out = NULL;
    if (!number->overflowed && fits_64_bits(number, &integer))
        return wr_value_finish(wr_int(integer), out, err);
    text[0] = '-';
    for (size_t i = number->count; i-- > 0;)
        length += (size_t)snprintf(text + length, sizeof text - length, "%0*" PRIu32,
                                   i + 1 == number->count ? 1 : LIMB_DIGITS, number->limbs[i]);
    if (number->overflowed || length - number->negative > MOST_DIGITS)
        return wr_fail(err, WATTRUN_ERROR_LIMIT, "an integer is past the limit of %d digits", MOST_DIGITS);
    WR_TRY(wr_value_finish(wr_string_sized(text, length), out, err));
    (*out)->kind = WATTRUN_KIND_BIG_INT;
    return WATTRUN_OK;
}

wattrun_status wr_integer_read(const char *text, size_t length, unsigned base, wattrun_value **out, wattrun_error *err)
{
    const char *colon = base == 60 ? memchr(text, ':', length) : NULL;
    wide number;

    start(&number, length > 0 && text[0] == '-');
    read_digits(&number, text, colon ? colon : text + length, base == 60 ? 10 : base);
    if (colon)
        read_minutes(&number, colon, text + length);
    return finish(&number, out, err);
}

static bool has_smaller_magnitude(const wide *a, const wide *b)
{
    if (a->count != b->count)
        return a->count < b->count;
    for (size_t i = a->count; i-- > 0;) {
        if (a->limbs[i] != b->limbs[i])
            return a->limbs[i] < b->limbs[i];
    }
    return false;
}

wattrun_status wr_integer_add(const wattrun_value *a, const wattrun_value *b, wattrun_value **out, wattrun_error *err)
{
    wide first;
    wide second;
    int64_t carry = 0;

    widen(&first, a);
    widen(&second, b);
    wide *total = has_smaller_magnitude(&first, &second) ? &second : &first;
    const wide *other = total == &first ? &second : &first;
    int64_t sign = first.negative == second.negative ? 1 : -1;
    for (size_t i = 0; i < total->count; i++) {
        int64_t limb = total->limbs[i] + carry + (i < other->count ? sign * other->limbs[i] : 0);

        carry = limb < 0 ? -1 : limb / LIMB;
        total->limbs[i] = (uint32_t)(limb - carry * LIMB);
    }
    push_carry(total, (uint64_t)carry);
    while (total->count > 0 && total->limbs[total->count - 1] == 0)
        total->count--;
    return finish(total, out, err);
}

wattrun_status wr_integer_multiply(const wattrun_value *a, const wattrun_value *b, wattrun_value **out,
                                   wattrun_error *err)
{
    wide first;
    wide second;

    widen(&first, a);
    widen(&second, b);
    wide product = {.negative = first.negative != second.negative,
                    .overflowed = first.count + second.count > MOST_LIMBS};
    for (size_t i = 0; i < first.count && !product.overflowed; i++) {
        uint64_t carry = 0;

        for (size_t j = 0; j < second.count; j++) {
            carry += product.limbs[i + j] + (uint64_t)first.limbs[i] * second.limbs[j];
            product.limbs[i + j] = (uint32_t)(carry % LIMB);
            carry /= LIMB;
        }
        product.count = i + second.count + 1;
        product.limbs[product.count - 1] = (uint32_t)carry;
    }
    while (product.count > 0 && product.limbs[product.count - 1] == 0)
        product.count--;
    return finish(&product, out, err);
}
