/* Recipes and values from YAML text, for tests. Each fails the test if it cannot do as asked. */
#ifndef TESTS_SUPPORT_RECIPES_H
#define TESTS_SUPPORT_RECIPES_H

#include <wattrun/recipe.h>

#include "support/testing.h"

wattrun_value *value_of(const char *yaml);
/* `options` may be NULL. */
wattrun_recipe *recipe_of(const char *yaml, const wattrun_recipe_options *options);

/* Types and the order of keys count. */
void assert_yaml(const wattrun_value *value, const char *yaml);
/* `path` may be NULL. */
void assert_resolves(wattrun_recipe *recipe, const char *path, unsigned flags, const char *yaml);

/* For a call that was given &err. */
#define assert_refused(call, err, wanted, words)                                                                       \
    do {                                                                                                               \
        wattrun_status got_ = (call);                                                                                  \
        check_that(got_ == (wanted) && (err).status == got_, "%s gave '%s': %s", #call, wattrun_status_name(got_),     \
                   got_ == WATTRUN_OK ? "" : (err).message);                                                           \
        assert_contains((err).message, (words));                                                                       \
    } while (0)

/* A wattrun_log_fn whose context is a wr_buffer. */
void collect_log(void *buffer, wattrun_log_level level, const char *message);

#endif
