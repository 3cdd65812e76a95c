/* Prints a half as the environment's locale spells it, then DIR/main.yaml resolved in mid-December 2020:
 * compose_in_locale DIR [OVERRIDE...] */
#include <locale.h>
#include <stdio.h>

#include <wattrun/recipe.h>

int main(int argc, const char **argv)
{
    wattrun_recipe *recipe = NULL;
    wattrun_value *resolved = NULL;
    char *text = NULL;
    wattrun_error err;

    if (argc < 2 || !setlocale(LC_ALL, ""))
        return 2;
    wattrun_recipe_options options = {sizeof options, argv[1], "main", argv + 2, .now_unix_seconds = 1608000000};
    bool done = wattrun_recipe_compose(&options, &recipe, &err) == WATTRUN_OK &&
                wattrun_recipe_resolve(recipe, NULL, NULL, 0, &resolved, &err) == WATTRUN_OK &&
                wattrun_value_to_yaml(resolved, &text, &err) == WATTRUN_OK;
    printf("%.1f\n%s", 0.5, done ? text : err.message);
    wattrun_free(text);
    wattrun_value_free(resolved);
    wattrun_recipe_close(recipe);
    return !done;
}
