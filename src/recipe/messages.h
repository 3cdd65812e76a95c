/* The parts of errors that say where, and what may have been meant. All accept a NULL `err`, and then cost nothing. */
#ifndef WR_RECIPE_MESSAGES_H
#define WR_RECIPE_MESSAGES_H

#include "recipe/state.h"

#define wr_fail_nesting(err)                                                                                           \
    wr_fail((err), WATTRUN_ERROR_LIMIT, "nesting is past the limit of %d levels", WR_YAML_DEEPEST)

/* "FILE:LINE:COLUMN: " or "override 'TEXT': ", or nothing if the origin is unknown. */
void wr_prefix_origin(const wattrun_recipe *recipe, wr_origin origin, wattrun_error *err);
/* Does that for a failure other than lack of memory, and returns `status`. */
static inline wattrun_status wr_at_origin(const wattrun_recipe *recipe, wr_origin origin, wattrun_status status,
                                          wattrun_error *err)
{
    if (status != WATTRUN_OK && status != WATTRUN_ERROR_MEMORY)
        wr_prefix_origin(recipe, origin, err);
    return status;
}
#define wr_fail_at(recipe, origin, err, status, ...)                                                                   \
    wr_at_origin((recipe), (origin), wr_fail((err), (status), __VA_ARGS__), (err))

/* Adds "model.layers.0". The root's is empty. */
void wr_add_key_path(const wattrun_recipe *recipe, const wattrun_value *value, wr_buffer *out);
/* "model.layers.0: ", or nothing for the root. */
void wr_prefix_path(const wattrun_recipe *recipe, const wattrun_value *value, wattrun_error *err);

/* Sets WATTRUN_ERROR_KEY, for a map or a list, with the nearest key. */
void wr_set_no_key(const wattrun_recipe *recipe, const wattrun_value *container, const char *key, size_t length,
                   wattrun_error *err);
#define wr_fail_no_key(recipe, container, key, length, err)                                                            \
    (wr_set_no_key((recipe), (container), (key), (length), (err)), WATTRUN_ERROR_KEY)

void wr_set_no_item(const wattrun_recipe *recipe, const wattrun_value *container, const wattrun_value *key,
                    wattrun_error *err);
#define wr_fail_no_item(recipe, container, key, err)                                                                   \
    (wr_set_no_item((recipe), (container), (key), (err)), WATTRUN_ERROR_KEY)

void wr_set_missing(const wattrun_recipe *recipe, const wattrun_value *value, wattrun_error *err);
#define wr_fail_missing(recipe, value, err) (wr_set_missing((recipe), (value), (err)), WATTRUN_ERROR_MISSING_VALUE)

/* The entry whose key is a number or boolean that is spelt as this text, which no path can name. */
const wr_entry *wr_find_spelt_alike(const wattrun_value *map, const char *key, size_t length);

/* The position of a value in its parent, or SIZE_MAX if it is not there. */
size_t wr_position_of(const wattrun_value *value);

#endif
