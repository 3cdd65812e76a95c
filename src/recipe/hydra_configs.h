/* The configs that Hydra brings itself, in its groups hydra/NAME. */
#ifndef WR_RECIPE_HYDRA_CONFIGS_H
#define WR_RECIPE_HYDRA_CONFIGS_H

#include <stdbool.h>

typedef struct wr_hydra_config {
    const char *path; /* NULL ends the list */
    const char *yaml;
    bool is_schema; /* takes no new keys, and is looked for after the user's folders, not before */
    bool is_plugin; /* stands in for one, so a file of the same name comes first */
} wr_hydra_config;

/* hydra/config is first. */
extern const wr_hydra_config wr_hydra_configs[];

#endif
