/* Changing a tree by OmegaConf's rules. Each call takes its `value`, even when it fails. */
#ifndef WR_RECIPE_MERGE_H
#define WR_RECIPE_MERGE_H

#include "recipe/state.h"

enum {
    WR_ALLOW_NEW_KEYS = 1,
    WR_MERGE_CONTAINERS = 2, /* for wr_update(), which otherwise replaces them */
};

/* Maps merge key by key, a list replaces a list, and ??? replaces nothing. */
wattrun_status wr_merge(wattrun_recipe *recipe, wattrun_value *node, wattrun_value *value, unsigned flags,
                        wattrun_error *err);

/* Sets a path. Whatever is on the way and is not a container, an interpolation included, gives way to a new map. */
wattrun_status wr_update(wattrun_recipe *recipe, wattrun_value *node, const char *path, wattrun_value *value,
                         unsigned flags, wattrun_error *err);

/* Replaces an entry's value. */
wattrun_status wr_replace(wattrun_recipe *recipe, wattrun_value *node, wr_entry *entry, wattrun_value *value,
                          wattrun_error *err);
/* Adds an entry under a key that is new, which is NULL in a list. Takes the key too. */
wattrun_status wr_append(wattrun_value *node, wattrun_value *key, wattrun_value *value, wattrun_error *err);

#endif
