/* A config file's text: its header and its tree. */
#ifndef WR_RECIPE_DOCUMENT_H
#define WR_RECIPE_DOCUMENT_H

#include "recipe/state.h"

/* As OmegaConf.create() reads text: nothing is an empty map, and a lone string is a key. Gives a map or a list. */
wattrun_status wr_config_from_text(const wr_yaml_input *input, wattrun_value **out, wattrun_error *err);

/* The same for a file's decoded text, which becomes one of the recipe's sources. Interpolations are checked. */
wattrun_status wr_document_read(wattrun_recipe *recipe, const char *name, const char *text, size_t length,
                                wattrun_value **out, wattrun_error *err);

/* What follows "# @package", which the caller frees, or NULL. */
wattrun_status wr_document_package(const wr_logger *logger, const char *name, const char *text, size_t length,
                                   char **package, wattrun_error *err);

#endif
