/* Keeping secrets out of all that is stored. */
#ifndef WR_RECORD_SECRETS_H
#define WR_RECORD_SECRETS_H

#include "value/value.h"

#define WR_MASK "<masked>"

/* Whether a key, flag or variable ends in the word token, secret, password or api_key, other than as eos_token and its
 * like do. */
bool wr_is_secret_name(const char *name);

/* A list of the words of a command, or overrides, up to `count` or a NULL, with the values of secret flags, keys and
 * variables masked: in
 * "--token X", "--token=X" and "+db.password=X", inside longer words too, and wherever the value of one of this
 * process's secret variables appears. NULL if memory ran out. */
wattrun_value *wr_mask_words(const char *const *words, size_t count);

/* The same for a message, as a string. */
wattrun_value *wr_mask_text(const char *text);

/* Gives WR_MARK_SECRET to what is under secret keys. Null, booleans, ??? and a lone ${reference} hold no secret. */
void wr_mark_secrets(wattrun_value *tree);

/* Masks, in place, what wr_mark_secrets() would mark and what is marked already; other strings are treated as
 * wr_mask_words() treats a word. */
wattrun_status wr_mask_tree(wattrun_value *tree, wattrun_error *err);

#endif
