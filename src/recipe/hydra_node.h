/* The node `hydra`: its schema, and the facts that Hydra writes into it. */
#ifndef WR_RECIPE_HYDRA_NODE_H
#define WR_RECIPE_HYDRA_NODE_H

#include "recipe/choices.h"

/* Closes the maps of one of Hydra's own schemas to new keys. */
void wr_hydra_node_close(wattrun_value *schema);

/* Moves the node out of the root, or makes an empty one. */
wattrun_status wr_hydra_node_detach(wattrun_recipe *recipe, wattrun_error *err);

/* Holds a composed node to Hydra's types, and records the composition in it. */
wattrun_status wr_hydra_node_complete(wattrun_recipe *recipe, const wr_choices *choices, const char *config_name,
                                      wattrun_error *err);
wattrun_status wr_hydra_node_record(wattrun_recipe *recipe, const wr_override *override, wattrun_error *err);

/* Sets a path to text that is not to be interpolated. NULL text changes nothing. */
wattrun_status wr_hydra_node_set(wattrun_recipe *recipe, const char *path, const char *text, wattrun_error *err);

/* Whether the key was a config group when the recipe was composed, or is a folder on its search path now. */
bool wr_hydra_node_has_group(const wattrun_recipe *recipe, const char *key);

/* hydra_schema.c */
wattrun_status wr_hydra_node_check_types(wattrun_recipe *recipe, wattrun_error *err);

#endif
