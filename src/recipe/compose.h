#ifndef WR_RECIPE_COMPOSE_H
#define WR_RECIPE_COMPOSE_H

#include "recipe/state.h"

/* Is told of each step of a composition: of a file before it is merged, and of a file or override after. */
typedef struct wr_observer {
    wattrun_status (*before)(void *context, const wattrun_recipe *recipe, const wattrun_value *tree,
                             wattrun_error *err);
    wattrun_status (*after)(void *context, const wattrun_recipe *recipe, wr_origin origin, wattrun_error *err);
    void *context;
} wr_observer;

/* `observer` may be NULL. */
wattrun_status wr_compose(const wattrun_recipe_options *options, const wr_observer *observer, wattrun_recipe **out,
                          wattrun_error *err);

#endif
