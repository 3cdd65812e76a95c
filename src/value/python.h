/* The conversions of Python that show through in Hydra's results. */
#ifndef WR_VALUE_PYTHON_H
#define WR_VALUE_PYTHON_H

#include "value/value.h"

/* int() and float() of a string. Text that is no such number is WATTRUN_ERROR_INVALID. */
wattrun_status wr_python_int(const char *text, size_t length, wattrun_value **out, wattrun_error *err);
wattrun_status wr_python_float(const char *text, size_t length, wattrun_value **out, wattrun_error *err);

/* str(). Stops early once `out` is longer than `limit`. Returns whether any part of the value is marked secret. */
bool wr_python_str(wr_buffer *out, const wattrun_value *value, size_t limit);

/* bool() */
bool wr_python_truth(const wattrun_value *value);

/* The length of the digits that start `text`, where single underscores may part them. */
size_t wr_digit_run(const char *text, const char *end);

/* Compares in ASCII whatever the locale. `word` is in lower case. */
bool wr_is_word_in_any_case(const char *text, size_t length, const char *word);

static inline bool wr_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

#endif
