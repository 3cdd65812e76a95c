#include <math.h>
#include <string.h>

#include "value/value.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef bool (*equality)(const wattrun_value *, const wattrun_value *);

static int64_t small_integer(const wattrun_value *value)
{
    return value->kind == WATTRUN_KIND_BOOL ? value->boolean : value->integer;
}

static int compare_big_integers(const wattrun_value *a, const wattrun_value *b)
{
    int sign = a->text[0] == '-' ? -1 : 1;

    if ((b->text[0] == '-') != (sign < 0))
        return sign;
    int digits = a->length == b->length ? strcmp(a->text, b->text) : ORDER(a->length, b->length);
    return sign * ORDER(digits, 0);
}

int wr_number_compare(const wattrun_value *a, const wattrun_value *b)
{
    double first = wr_as_double(a);
    double second = wr_as_double(b);

    if (first != second || (a->kind == WATTRUN_KIND_FLOAT && b->kind == WATTRUN_KIND_FLOAT))
        return ORDER(first, second);
    /* They round to the same double, which past 2^53 does not make them equal. */
    if (a->kind == WATTRUN_KIND_BIG_INT && b->kind == WATTRUN_KIND_BIG_INT)
        return compare_big_integers(a, b);
    if (a->kind == WATTRUN_KIND_BIG_INT)
        return b->kind == WATTRUN_KIND_FLOAT ? 0 : ORDER(first, 0);
    if (b->kind == WATTRUN_KIND_BIG_INT || a->kind == WATTRUN_KIND_FLOAT)
        return -wr_number_compare(b, a);
    if (b->kind == WATTRUN_KIND_FLOAT)
        return second >= 0x1p63 ? -1 : ORDER(small_integer(a), (int64_t)second);
    return ORDER(small_integer(a), small_integer(b));
}

static bool containers_match(const wattrun_value *a, const wattrun_value *b, equality items_match)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const wr_entry *other = a->kind == WATTRUN_KIND_MAP ? wr_map_find(b, a->entries[i].key) : &b->entries[i];

        if (!other || !items_match(a->entries[i].value, other->value))
            return false;
    }
    return true;
}

bool wr_value_equal(const wattrun_value *a, const wattrun_value *b)
{
    if (!a || !b || a->kind != b->kind)
        return a == b;
    switch (a->kind) {
    case WATTRUN_KIND_NULL:
        return true;
    case WATTRUN_KIND_BOOL:
        return a->boolean == b->boolean;
    case WATTRUN_KIND_INT:
        return a->integer == b->integer;
    case WATTRUN_KIND_FLOAT:
        return a->number == b->number || (isnan(a->number) && isnan(b->number));
    case WATTRUN_KIND_STRING:
    case WATTRUN_KIND_BIG_INT:
        return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
    default:
        return containers_match(a, b, wr_value_equal);
    }
}

bool wr_value_alike(const wattrun_value *a, const wattrun_value *b)
{
    if (wr_is_number(a) && wr_is_number(b))
        return wr_as_double(a) == wr_as_double(b) && wr_number_compare(a, b) == 0;
    if (wr_is_container(a) && a->kind == b->kind)
        return containers_match(a, b, wr_value_alike);
    return wr_value_equal(a, b);
}
