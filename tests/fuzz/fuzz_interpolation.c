/* Strings, a line each, as the keys x, y and z of a small config: resolved, escaped and pinned. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "recipe/for_run.h"

static const wattrun_recipe_options options = {.size = sizeof options, .now_unix_seconds = 1e9};

/* NULL if it fails. */
static wattrun_value *resolved(wattrun_recipe *recipe, unsigned flags)
{
    wattrun_error err = {0};
    wattrun_value *value;
    wattrun_status status = wattrun_recipe_resolve(recipe, NULL, NULL, flags, &value, &err);

    if (status != WATTRUN_OK && (status != err.status || err.message[0] == '\0'))
        abort();
    return value;
}

static void check_escaping(wattrun_recipe *recipe, const wattrun_value *plain)
{
    wattrun_value *escaped = resolved(recipe, WATTRUN_RESOLVE_ESCAPED);
    wattrun_recipe *again;

    if (wattrun_recipe_from_value(escaped, &options, &again, NULL) != WATTRUN_OK)
        abort();
    wattrun_value *twice = resolved(again, 0);
    if (!wr_value_equal(plain, twice))
        abort();
    wattrun_value_free(twice);
    wattrun_value_free(escaped);
    wattrun_recipe_close(again);
}

/* A config that is turned into text shows its strings as written, so pinning must change that text. Such a result also
 * changes when a key is added. */
static bool shows_the_root(wattrun_recipe *recipe, const wattrun_value *before)
{
    if (!before || wattrun_recipe_set(recipe, NULL, "added", NULL, WATTRUN_SET_ADD, NULL) != WATTRUN_OK)
        return false;
    wattrun_value *after = resolved(recipe, 0);
    if (after)
        wattrun_value_free(wr_entry_remove(after, &after->entries[after->count - 1]));
    bool differs = !wr_value_equal(before, after);
    wattrun_value_free(after);
    return differs;
}

static void exercise(wattrun_recipe *recipe)
{
    wattrun_value *plain = resolved(recipe, 0);
    const wattrun_value *node;

    wattrun_recipe_get(recipe, NULL, "x", &node, NULL);
    if (plain)
        check_escaping(recipe, plain);
    if (wr_recipe_pin(recipe, NULL) != WATTRUN_OK)
        abort();
    wattrun_value *pinned = resolved(recipe, plain ? 0 : WATTRUN_RESOLVE_KEEP_BROKEN);
    if (plain && !wr_value_equal(plain, pinned) && !shows_the_root(recipe, pinned))
        abort();
    wattrun_value_free(pinned);
    wattrun_value_free(plain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char config[] = "{a: 1, b: {c: [1.5, {d: '${..0}'}], 1: é}, l: '${b}', m: '\?\?\?', n: null, s: b}";
    char *text = strndup((const char *)data, size);
    wattrun_value *tree;
    wattrun_recipe *recipe;
    char *rest = text;

    if (wattrun_value_from_yaml(config, strlen(config), &tree, NULL) != WATTRUN_OK)
        abort();
    for (char key[] = "x"; rest && key[0] <= 'z'; key[0]++)
        wr_map_set(tree, key, wr_string(strsep(&rest, "\n")));
    if (wattrun_recipe_from_value(tree, &options, &recipe, NULL) == WATTRUN_OK)
        exercise(recipe);
    wattrun_recipe_close(recipe);
    wattrun_value_free(tree);
    free(text);
    return 0;
}
