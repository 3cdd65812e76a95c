/* Unquoted values, which the override and interpolation grammars spell alike. */
#ifndef WR_RECIPE_WORDS_H
#define WR_RECIPE_WORDS_H

#include "value/value.h"

enum {
    WR_WORD_IS_KEY = 1,  /* a colon ends it */
    WR_WORD_TRIMMED = 2, /* blanks at the very end of the text are not part of it */
};

/* Adds a word to `text` without its escapes, and returns where it ends. It stops before "${". */
const char *wr_word_scan(const char *at, const char *end, unsigned flags, wr_buffer *text);

/* What a word is, as written: null, a boolean, a number of any size, or else a string. */
wattrun_kind wr_word_kind(const char *at, const char *end);
wattrun_status wr_word_read(const char *at, const char *end, wattrun_value **out, wattrun_error *err);

/* These return where the thing that starts at `at` ends, which is `at` if there is none. */
const char *wr_skip_blanks(const char *at, const char *end);
const char *wr_skip_identifier(const char *at, const char *end);
const char *wr_skip_unsigned(const char *at, const char *end);

static inline bool wr_opens_interpolation(const char *at, const char *end)
{
    return end - at >= 2 && at[0] == '$' && at[1] == '{';
}

/* Sets a message that says what stands at `at`, and what should. */
void wr_set_unexpected(wattrun_error *err, wattrun_status status, const char *start, const char *at, const char *end,
                       const char *expected);

#endif
