/* One entry of a defaults list, and the names that follow from where it stands. */
#ifndef WR_RECIPE_ENTRY_H
#define WR_RECIPE_ENTRY_H

#include "recipe/repository.h"

typedef struct wr_default {
    /* As written. `path` is a group's if `is_group`, and otherwise a config's. */
    const char *path;
    const char *package;          /* NULL if not given */
    const char *option;           /* of a group; NULL for null or a list */
    const wattrun_value *options; /* a list, or NULL */
    wr_origin origin;             /* of its option, if that was overridden */
    bool is_group, is_optional, is_override, is_appended, is_primary;

    /* From the config that holds it. */
    const struct wr_default *parent;
    const char *parent_group;
    const char *parent_package;

    /* Once it has been visited. */
    wr_config *config;           /* NULL if it adds none */
    struct wr_default *children; /* last first */
    struct wr_default *next;
    bool is_self, is_deferred;
} wr_default;

/* Reads an item of a file's defaults list. */
wattrun_status wr_default_read(wr_repository *repository, const wattrun_value *item, wr_default *entry,
                               wattrun_error *err);
/* Sets the option or options from a string, a list or null. */
void wr_default_choose(wr_default *entry, const wattrun_value *choice);
/* Says where the entry stands. The calls below need that. */
void wr_default_place(wr_pool *pool, wr_default *entry, const char *parent_group, const char *parent_package);

const char *wr_default_group(wr_pool *pool, const wr_default *entry);
const char *wr_default_config_path(wr_pool *pool, const wr_default *entry);
/* Where its keys go. */
const char *wr_default_package(wr_pool *pool, const wr_default *entry);
/* GROUP or GROUP@PACKAGE: what an override must say to mean this entry. */
const char *wr_default_key(wr_pool *pool, const wr_default *entry);

#endif
