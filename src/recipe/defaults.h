/* Expands a primary config's defaults list into the configs to merge. */
#ifndef WR_RECIPE_DEFAULTS_H
#define WR_RECIPE_DEFAULTS_H

#include "recipe/choices.h"

/* In the repository's pool, linked in the order of merging. */
typedef struct wr_layer {
    wr_config *config;
    const char *package;
    wr_origin origin; /* of the entry that brought it in */
    bool is_primary;
    struct wr_layer *next;
} wr_layer;

/* `config_name` may be NULL. */
wattrun_status wr_defaults_expand(wr_choices *choices, const char *config_name, wr_layer **first, wattrun_error *err);

/* defaults_errors.c */
wattrun_status wr_default_not_found(wr_repository *repository, const wr_default *entry, wattrun_error *err);
wattrun_status wr_default_not_chosen(wr_repository *repository, const wr_default *entry, wattrun_error *err);
wattrun_status wr_default_too_deep(wr_repository *repository, const wr_default *entry, wattrun_error *err);

#endif
