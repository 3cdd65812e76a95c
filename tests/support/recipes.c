#include "support/recipes.h"

wattrun_value *value_of(const char *yaml)
{
    wattrun_value *value;
    wattrun_error err;

    assert_ok(wattrun_value_from_yaml(yaml, strlen(yaml), &value, &err), err);
    return value;
}

wattrun_recipe *recipe_of(const char *yaml, const wattrun_recipe_options *options)
{
    wattrun_value *value = value_of(yaml);
    wattrun_recipe *recipe;
    wattrun_error err;

    assert_ok(wattrun_recipe_from_value(value, options, &recipe, &err), err);
    wattrun_value_free(value);
    return recipe;
}

void assert_yaml(const wattrun_value *value, const char *yaml)
{
    wattrun_value *expected = value_of(yaml);
    wattrun_error err;
    char *wanted;
    char *got;

    assert_ok(wattrun_value_to_json(expected, WATTRUN_JSON_NAN, &wanted, &err), err);
    assert_ok(wattrun_value_to_json(value, WATTRUN_JSON_NAN, &got, &err), err);
    check_that(strcmp(got, wanted) == 0 && wr_value_equal(value, expected), "got %s, not %s", got, wanted);
    wattrun_value_free(expected);
    free(wanted);
    free(got);
}

void assert_resolves(wattrun_recipe *recipe, const char *path, unsigned flags, const char *yaml)
{
    wattrun_value *value;
    wattrun_error err;

    assert_ok(wattrun_recipe_resolve(recipe, NULL, path, flags, &value, &err), err);
    assert_yaml(value, yaml);
    wattrun_value_free(value);
}

void collect_log(void *buffer, wattrun_log_level level, const char *message)
{
    (void)level;
    wr_buffer_printf(buffer, "%s\n", message);
}
