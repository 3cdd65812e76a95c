/* ${name:arguments} */
#ifndef WR_RECIPE_RESOLVERS_H
#define WR_RECIPE_RESOLVERS_H

#include "recipe/evaluate.h"

typedef struct wr_call {
    wattrun_recipe *recipe;
    const wattrun_value *site; /* the string that holds the call */
    const char *name;
    const wattrun_value *const *arguments;
    size_t count;
    wattrun_error *err;
} wr_call;

wattrun_status wr_resolver_call(const wr_call *call, const wattrun_value **out);

typedef struct wr_builtin_resolver {
    const char *name; /* NULL ends a list */
    wattrun_status (*run)(const wr_call *call, const wattrun_value **out);
    size_t least, most; /* arguments */
    bool takes_string;  /* as the first */
} wr_builtin_resolver;

extern const wr_builtin_resolver wr_omegaconf_resolvers[];
extern const wr_builtin_resolver wr_hydra_resolvers[];
extern const wr_builtin_resolver wr_super_gradients_resolvers[];

#endif
