#include "support/recipes.h"

#define OPTIONS(folder, name, ...)                                                                                     \
    (&(wattrun_recipe_options){sizeof(wattrun_recipe_options), (folder), (name), (const char *[]){__VA_ARGS__, NULL}})

static void write_tree(const char *folder)
{
    write_file(folder, "main.yaml",
               "defaults:\n- model: small\n- data: a\n- optional tuned: ${model}_${data}\n- extra: null\n- _self_\n"
               "seed: 1\n");
    write_file(folder, "model/small.yaml", "defaults: [head: linear]\nwidth: 8\n");
    write_file(folder, "model/large.yaml", "defaults: [small, override head: deep]\nwidth: 64\n");
    write_file(folder, "model/head/linear.yaml", "depth: 1\n");
    write_file(folder, "model/head/deep.yaml", "depth: 4\n");
    write_file(folder, "data/a.yaml", "a: 1\n");
    write_file(folder, "data/b.yaml", "b: 2\n");
    write_file(folder, "tuned/large_b.yaml", "# @package _global_\nmodel: {width: 65}\n");
    write_file(folder, "extra/x.yaml", "# @package _global_\ndefaults: [override /data: b]\nseed: 2\n");
}

static void assert_composes(const wattrun_recipe_options *options, const char *yaml)
{
    wattrun_recipe *recipe;
    wattrun_error err;

    assert_ok(wattrun_recipe_compose(options, &recipe, &err), err);
    assert_resolves(recipe, NULL, 0, yaml);
    wattrun_recipe_close(recipe);
}

static void assert_compose_fails(const wattrun_recipe_options *options, wattrun_status status, const char *words)
{
    wattrun_recipe *recipe;
    wattrun_error err;

    assert_refused(wattrun_recipe_compose(options, &recipe, &err), err, status, words);
    assert_null(recipe);
}

static void groups_are_chosen_and_placed(void **state)
{
    write_tree(*state);
    assert_composes(OPTIONS(*state, "main.yaml", "seed=3"),
                    "{model: {head: {depth: 1}, width: 8}, data: {a: 1}, seed: 3}");
    assert_composes(OPTIONS(*state, "main", "model=large", "data=b"),
                    "{model: {head: {depth: 4}, width: 65}, data: {b: 2}, seed: 1}");
    assert_composes(OPTIONS(*state, "main", "extra=x", "~model/head"), "{model: {width: 8}, data: {b: 2}, seed: 1}");
    assert_composes(OPTIONS(*state, NULL, "+data@both=[b,a]", "+model/head@_global_=deep"),
                    "{both: {b: 2, a: 1}, depth: 4}");
}

static void wrong_names_get_suggestions(void **state)
{
    write_tree(*state);
    write_file(*state, "unset.yaml", "defaults:\n- data: ???\n");
    write_file(*state, "schema.yaml", "defaults:\n- _self_\n- base_config\n");
    assert_compose_fails(OPTIONS(*state, "mian", "a=1"), WATTRUN_ERROR_NOT_FOUND, "/mian.yaml (did you mean 'main'?)");
    assert_compose_fails(OPTIONS(*state, "main", "model=lrage"), WATTRUN_ERROR_NOT_FOUND, "did you mean 'large'");
    assert_compose_fails(OPTIONS(*state, "main", "extar=x"), WATTRUN_ERROR_KEY, "the group 'extra'");
    assert_compose_fails(OPTIONS(*state, "main", "data@d=b"), WATTRUN_ERROR_INVALID, "did you mean 'data'");
    assert_compose_fails(OPTIONS(*state, "main", "+data=b"), WATTRUN_ERROR_INVALID, "data=b with no +");
    assert_compose_fails(OPTIONS(*state, "unset", "a=1"), WATTRUN_ERROR_MISSING_VALUE, "data=OPTION. There is: a, b");
    assert_compose_fails(OPTIONS(*state, "schema", "a=1"), WATTRUN_ERROR_NOT_FOUND, "schema.yaml:3:3: ");
    assert_compose_fails(OPTIONS(*state, "schema", "a=1"), WATTRUN_ERROR_NOT_FOUND, "ConfigStore");
    assert_compose_fails(OPTIONS(*state, "model/small", "+data=a"), WATTRUN_ERROR_NOT_FOUND, "Put '/data: a' in");
    assert_compose_fails(OPTIONS(*state, "main", "hydra/job_logging=from_a_plugin"), WATTRUN_ERROR_NOT_FOUND,
                         "hydra/job_logging=default");
    assert_compose_fails(OPTIONS(*state, "main", "hydra.job.chdir=maybe"), WATTRUN_ERROR_INVALID, "needs a boolean");
}

static void the_search_path_reaches_other_folders(void **state)
{
    write_file(*state, "conf/main.yaml",
               "defaults: [g: x]\nhydra: {searchpath: ['file://%s/more', 'pkg://lib.conf']}\n", (char *)*state);
    write_file(*state, "more/g/x.yaml", "a: 1\n");
    char *folder = wr_format("%s/conf", (char *)*state);
    assert_composes(OPTIONS(folder, "main", "g=x"), "{g: {a: 1}}");
    assert_compose_fails(OPTIONS(folder, "main", "g=y"), WATTRUN_ERROR_UNSUPPORTED, "pkg://lib.conf needs Python");
    free(folder);
}

static void a_config_merged_twice_at_the_root_keeps_what_came_between(void **state)
{
    write_file(*state, "main.yaml", "defaults: [base, change, base]\n");
    write_file(*state, "base.yaml", "{top: 1, nested: {a: 1}}\n");
    write_file(*state, "change.yaml", "{top: 2, nested: {a: 2}}\n");
    assert_composes(OPTIONS(*state, "main", "+b=0"), "{top: 1, nested: {a: 2}, b: 0}");
}

static void the_hydra_node_tells_of_the_composition(void **state)
{
    write_file(*state, "g/x.yaml", "\n");
    write_file(*state, "train.yaml",
               "defaults: [g: x]\nn: 0\nv: ['${hydra:runtime.choices.g}', '${hydra:job.override_dirname}', "
               "'${hydra:run.dir}']\nhydra: {run: {dir: '${hydra.job.name}-${n}'}}\n");
    assert_composes(OPTIONS(*state, "train", "n=2", "hydra.verbose=true", "g=x"),
                    "{g: {}, n: 2, v: [x, 'g=x,n=2', train-2]}");
}

static void a_subconfig_is_the_node_of_its_type(void **state)
{
    const wattrun_value *node;
    wattrun_recipe *recipe;
    wattrun_error err;

    write_tree(*state);
    assert_ok(
        wattrun_recipe_compose_subconfig(OPTIONS(*state, "small", "model.width=9"), "model", &recipe, &node, &err),
        err);
    assert_yaml(node, "{head: {depth: 1}, width: 9}");
    wattrun_recipe_close(recipe);
    assert_refused(wattrun_recipe_compose_subconfig(OPTIONS(*state, "main", "a=1"), "model", &recipe, &node, &err), err,
                   WATTRUN_ERROR_NOT_FOUND, "/main.yaml exists");
}

static void a_saved_config_is_data(void **state)
{
    char *file = wr_format("%s/saved.yaml", (char *)*state);
    wattrun_recipe *recipe;
    wattrun_error err;

    write_file(*state, "saved.yaml", "{defaults: [x], m: {a: 1}, hydra: {runtime: {choices: {m: one}}}}\n");
    assert_ok(wattrun_recipe_load(file, OPTIONS(NULL, NULL, "m={a:2}"), &recipe, &err), err);
    assert_yaml(wattrun_recipe_root(recipe), "{defaults: [x], m: {a: 2}}");
    wattrun_recipe_close(recipe);
    assert_refused(wattrun_recipe_load(file, OPTIONS(NULL, NULL, "m=two"), &recipe, &err), err,
                   WATTRUN_ERROR_UNSUPPORTED, "'m' is a config group");
    free(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(groups_are_chosen_and_placed),
        scratch_test(wrong_names_get_suggestions),
        scratch_test(the_search_path_reaches_other_folders),
        scratch_test(a_config_merged_twice_at_the_root_keeps_what_came_between),
        scratch_test(the_hydra_node_tells_of_the_composition),
        scratch_test(a_subconfig_is_the_node_of_its_type),
        scratch_test(a_saved_config_is_data),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
