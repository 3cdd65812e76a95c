#include "support/recipes.h"

static const wattrun_value *node_at(wattrun_recipe *recipe, const char *path)
{
    const wattrun_value *node;
    wattrun_error err;

    assert_ok(wattrun_recipe_get(recipe, NULL, path, &node, &err), err);
    return node;
}

static void merge(wattrun_recipe *recipe, const wattrun_value *node, const char *yaml)
{
    wattrun_value *value = value_of(yaml);
    wattrun_error err;

    assert_ok(wattrun_recipe_merge(recipe, node, value, &err), err);
    wattrun_value_free(value);
}

static void merging_follows_omegaconf(void **state)
{
    wattrun_recipe *recipe = recipe_of("{m: {a: 1, l: [1, 2]}, link: '${m}', kept: 1, gone: {x: 1}}", NULL);

    (void)state;
    merge(recipe, NULL, "{m: {l: [3], b: 2}, link: {a: 9}, kept: '\?\?\?', gone: null, new: '\?\?\?'}");
    assert_yaml(wattrun_recipe_root(recipe),
                "{m: {a: 1, l: [3], b: 2}, link: {a: 9, l: [3], b: 2}, kept: 1, gone: null, new: '\?\?\?'}");
    wattrun_recipe_close(recipe);
}

static void assignments_are_yaml_and_may_add_keys(void **state)
{
    static const char *const assignments[] = {"a.b=1e-3", "a.c=[yes, x=y]", "d", "a.e={f: 1}", "a.e.g=${.f}", "z=["};
    wattrun_recipe *recipe = recipe_of("{a: {z: 0}}", NULL);
    wattrun_error err;

    (void)state;
    assert_refused(wattrun_recipe_assign(recipe, NULL, assignments, 6, &err), err, WATTRUN_ERROR_INVALID, "'z=['");
    assert_yaml(wattrun_recipe_root(recipe), "{a: {z: 0}}");
    assert_ok(wattrun_recipe_assign(recipe, NULL, assignments, 5, &err), err);
    assert_resolves(recipe, NULL, 0, "{a: {z: 0, b: 0.001, c: [true, x=y], e: {f: 1, g: 1}}, d: null}");
    wattrun_recipe_close(recipe);
}

static void getting_and_setting_by_path(void **state)
{
    wattrun_recipe *recipe = recipe_of("{m: {l: [1, '${n}']}, n: 2, unset: '\?\?\?'}", NULL);
    wattrun_value *five = wr_int(5);
    const wattrun_value *value;
    wattrun_error err;

    (void)state;
    assert_yaml(node_at(recipe, "m.l[1]"), "2");
    assert_ok(wattrun_recipe_set(recipe, NULL, "n", five, 0, &err), err);
    assert_yaml(node_at(recipe, "m.l.1"), "5");
    assert_refused(wattrun_recipe_get(recipe, NULL, "unset", &value, &err), err, WATTRUN_ERROR_MISSING_VALUE, "unset");
    assert_refused(wattrun_recipe_get(recipe, NULL, "m.x", &value, &err), err, WATTRUN_ERROR_KEY, "'m.x'");
    assert_refused(wattrun_recipe_set(recipe, NULL, "m.x.y", five, 0, &err), err, WATTRUN_ERROR_KEY, "'m.x'");
    assert_ok(wattrun_recipe_set(recipe, node_at(recipe, "m"), "x.y", five, WATTRUN_SET_ADD, &err), err);
    assert_yaml(node_at(recipe, "m"), "{l: [1, '${n}'], x: {y: 5}}");
    wattrun_value_free(five);
    wattrun_recipe_close(recipe);
}

static void items_take_any_key(void **state)
{
    wattrun_recipe *recipe = recipe_of("{1: [a, b]}", NULL);
    wattrun_value *keys = value_of("[1, -1, x.y]");
    const wattrun_value *one = wattrun_value_at(keys, 0);
    const wattrun_value *dotted = wattrun_value_at(keys, 2);
    const wattrun_value *list;
    wattrun_value *path;
    wattrun_error err;

    (void)state;
    assert_ok(wattrun_recipe_item(recipe, NULL, one, &list, &err), err);
    assert_ok(wattrun_recipe_set_item(recipe, list, wattrun_value_at(keys, 1), one, 0, &err), err);
    assert_ok(wattrun_recipe_insert_item(recipe, list, -9, dotted, &err), err);
    assert_ok(wattrun_recipe_insert_item(recipe, list, 9, list, &err), err);
    assert_ok(wattrun_recipe_remove_item(recipe, list, one, &err), err);
    assert_refused(wattrun_recipe_set_item(recipe, NULL, dotted, one, 0, &err), err, WATTRUN_ERROR_KEY, "x.y");
    assert_ok(wattrun_recipe_set_item(recipe, NULL, dotted, one, WATTRUN_SET_ADD, &err), err);
    assert_yaml(wattrun_recipe_root(recipe), "{1: [x.y, 1, [x.y, a, 1]], x.y: 1}");
    assert_ok(wattrun_recipe_keys_to(recipe, wattrun_value_at(list, 2), &path, &err), err);
    assert_yaml(path, "[1, 2]");
    wattrun_value_free(path);
    wattrun_value_free(keys);
    wattrun_recipe_close(recipe);
}

static void a_node_outlives_its_place_in_the_tree(void **state)
{
    wattrun_recipe *recipe = recipe_of("{top: {m: {a: '${..b}'}, b: 1, made: '${oc.create:{k: \"\\${..b}\"}}', "
                                       "held: '${cond:1,[${.m}],0}'}}",
                                       NULL);
    const wattrun_value *nodes[] = {node_at(recipe, "top.m"), node_at(recipe, "top.made"), node_at(recipe, "top.held")};
    static const char *const expected[] = {"{a: 1}", "{k: 1}", "[{a: 1}]"};
    wattrun_value *value;
    wattrun_error err;

    (void)state;
    merge(recipe, NULL, "{top: 0}");
    for (size_t i = 0; i < WR_COUNT(nodes); i++) {
        assert_ok(wattrun_recipe_resolve(recipe, nodes[i], NULL, 0, &value, &err), err);
        assert_yaml(value, expected[i]);
        wattrun_value_free(value);
        assert_refused(wattrun_recipe_keys_to(recipe, nodes[i], &value, &err), err, WATTRUN_ERROR_KEY, "not in");
    }
    wattrun_recipe_close(recipe);
}

static void a_copy_is_apart_from_its_original(void **state)
{
    wattrun_recipe *recipe = recipe_of("{a: 1, b: '${hydra:x}', hydra: {x: '${a}'}}", NULL);
    wattrun_recipe *copy;
    wattrun_error err;

    (void)state;
    assert_ok(wattrun_recipe_copy(recipe, &copy, &err), err);
    merge(recipe, NULL, "{a: 2}");
    wattrun_recipe_close(recipe);
    assert_resolves(copy, NULL, 0, "{a: 1, b: 1}");
    wattrun_recipe_close(copy);
}

static void edits_cannot_nest_past_the_limit(void **state)
{
    wattrun_recipe *recipe = recipe_of("{}", NULL);
    wattrun_status status = WATTRUN_OK;
    wattrun_error err;
    int levels = 1;

    (void)state;
    for (; status == WATTRUN_OK; levels += status == WATTRUN_OK)
        status = wattrun_recipe_set(recipe, NULL, "a", wattrun_recipe_root(recipe), WATTRUN_SET_ADD, &err);
    assert_refused(status, err, WATTRUN_ERROR_LIMIT, "nesting");
    assert_int_equal(levels, 128);
    wattrun_recipe_close(recipe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merging_follows_omegaconf),
        cmocka_unit_test(assignments_are_yaml_and_may_add_keys),
        cmocka_unit_test(getting_and_setting_by_path),
        cmocka_unit_test(items_take_any_key),
        cmocka_unit_test(a_node_outlives_its_place_in_the_tree),
        cmocka_unit_test(a_copy_is_apart_from_its_original),
        cmocka_unit_test(edits_cannot_nest_past_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
