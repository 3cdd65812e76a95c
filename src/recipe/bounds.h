/* docs/recipes.md states these, and those of value/yaml_io.h. */
#ifndef WR_RECIPE_BOUNDS_H
#define WR_RECIPE_BOUNDS_H

#include "value/yaml_io.h"

enum {
    WR_EXPRESSION_DEEPEST = 256,
    WR_EXPRESSION_MOST_TERMS = 1000000,
    WR_EVALUATION_DEEPEST = 512,
    WR_ALLOWANCE_BYTES = 1024,
    WR_DEFAULTS_DEEPEST = 64,
    WR_DEFAULTS_MOST_ENTRIES = 50000,
    WR_DEFAULTS_MOST_BYTES = 48 << 20,
    WR_MOST_WARNINGS = 20, /* of one kind */
};

#endif
