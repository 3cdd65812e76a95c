/* Overrides, a line each: parsed, and then applied to a small config. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "recipe/override.h"

/* Whatever an override can say, YAML must hold. */
static void check_round_trip(const char *text)
{
    wattrun_value *again = NULL;
    wr_override override;
    char *yaml = NULL;

    if (wr_override_parse(text, &override, NULL) == WATTRUN_OK &&
        wattrun_value_to_yaml(override.value, &yaml, NULL) == WATTRUN_OK &&
        (wattrun_value_from_yaml(yaml, strlen(yaml), &again, NULL) != WATTRUN_OK ||
         !wr_value_equal(override.value, again)))
        abort();
    wr_override_free(&override);
    wattrun_value_free(again);
    free(yaml);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char config[] = "{a: 1, b: {c: [1, {d: 2}], 1: x}, l: '${b}', m: '\?\?\?', n: null}";
    char *text = strndup((const char *)data, size);
    wattrun_value *tree;
    wattrun_recipe *recipe;

    if (wattrun_value_from_yaml(config, strlen(config), &tree, NULL) != WATTRUN_OK ||
        wattrun_recipe_from_value(tree, NULL, &recipe, NULL) != WATTRUN_OK)
        abort();
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        wattrun_error err = {0};

        check_round_trip(line);
        wattrun_status status = wattrun_recipe_override(recipe, &line, 1, &err);
        if (status != WATTRUN_OK && (status != err.status || !strstr(err.message, "override '")))
            abort();
    }
    wattrun_recipe_close(recipe);
    wattrun_value_free(tree);
    free(text);
    return 0;
}
