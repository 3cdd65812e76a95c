/* Integers of any size up to Python's own limit for text, 4,300 digits. Past that is WATTRUN_ERROR_LIMIT. */
#ifndef WR_VALUE_INTEGER_H
#define WR_VALUE_INTEGER_H

#include "value/value.h"

/* The text is an optional sign and then digits that are valid in `base`. Underscores and a 0x or 0b are skipped. Base
 * 60 takes decimal fields parted by colons. */
wattrun_status wr_integer_read(const char *text, size_t length, unsigned base, wattrun_value **out, wattrun_error *err);

/* Both operands satisfy wr_is_integer(). */
wattrun_status wr_integer_add(const wattrun_value *a, const wattrun_value *b, wattrun_value **out, wattrun_error *err);
wattrun_status wr_integer_multiply(const wattrun_value *a, const wattrun_value *b, wattrun_value **out,
                                   wattrun_error *err);

#endif
