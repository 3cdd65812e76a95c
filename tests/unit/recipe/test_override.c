#include "recipe/override.h"
#include "support/recipes.h"

static void values_follow_the_grammar(void **state)
{
    static const char *const cases[][2] = {
        {"a=", "''"},
        {"a= 1_000 ", "1000"},
        {"a=007", "'007'"},
        {"a=-1.e2", "-100.0"},
        {"a=TRUE", "true"},
        {"a=yes", "'yes'"},
        {"a=two  words", "two  words"},
        {"a=a\\,b\\=c\\d", "'a,b=c\\d'"},
        {"a='it\\'s \\\\'", "'it''s \\'"},
        {"a=http://h:80/x", "'http://h:80/x'"},
        {"a=[1 , [x], {k : null, 2:'y'}]", "[1, [x], {k: null, 2: 'y'}]"},
        {"a=x${b:1,2}", "'x${b:1,2}'"},
        {"a=int([1.9, '3', true, 1e20])", "[1, 3, 1, 100000000000000000000]"},
        {"a=str({k:1.0,t:true})", "{k: '1.0', t: 'true'}"},
        {"a=bool(value=0)", "false"},
        {"a=sort([1, 3, 1.0, 2], reverse=true)", "[3, 2, 1, 1.0]"},
        {"a=sort(shuffle([c,a,d,b]))", "[a, b, c, d]"},
    };

    (void)state;
    for (size_t i = 0; i < WR_COUNT(cases); i++) {
        wr_override override;
        wattrun_error err;

        assert_ok(wr_override_parse(cases[i][0], &override, &err), err);
        assert_yaml(override.value, cases[i][1]);
        wr_override_free(&override);
    }
}

static void each_kind_does_its_own_thing(void **state)
{
    static const char *const overrides[] = {"m.l.1=5", "m={k:2}", "+m.n.o=3", "++a=4", "~gone=[1]", "hydra.x=1"};
    wattrun_recipe *recipe = recipe_of("{a: 1, m: {k: 1, l: [1, 2]}, gone: [1], hydra: {x: 0}}", NULL);
    wattrun_error err;

    (void)state;
    assert_ok(wattrun_recipe_override(recipe, overrides, WR_COUNT(overrides), &err), err);
    assert_yaml(wattrun_recipe_root(recipe), "{a: 4, m: {k: 2, l: [1, 5], n: {o: 3}}}");
    assert_yaml(wattrun_value_get(wattrun_recipe_hydra(recipe), "x"), "1");
    wattrun_recipe_close(recipe);
}

static void refusals_name_the_override_and_the_way_round(void **state)
{
    static const struct {
        const char *text;
        wattrun_status status;
        const char *words;
    } cases[] = {
        {"opt.rte=1", WATTRUN_ERROR_KEY, "no key 'opt.rte' (did you mean 'opt.rate'?). To add a key, write +opt.rte=1"},
        {"list.2=1", WATTRUN_ERROR_KEY, "'list' is a list of 2, and has no item '2'"},
        {"opt.rate.x=1", WATTRUN_ERROR_KEY, "'opt.rate' is an integer"},
        {"+opt.rate=2", WATTRUN_ERROR_INVALID, "write ++"},
        {"~opt.rate=2", WATTRUN_ERROR_INVALID, "has another value"},
        {"opt=[1]", WATTRUN_ERROR_INVALID, "cannot merge a list into a mapping"},
        {"~nothing", WATTRUN_ERROR_INVALID, "nothing=0 ~nothing"},
        {"~list.0", WATTRUN_ERROR_INVALID, "'list=[...]'"},
        {"ids.1=x", WATTRUN_ERROR_KEY, "'ids={1:VALUE}'"},
        {"nothing=é", WATTRUN_ERROR_INVALID, "at character 9, not 'é'"},
        {"nothing", WATTRUN_ERROR_INVALID, "KEY=VALUE"},
        {"nothing='${'", WATTRUN_ERROR_INTERPOLATION, "expected a key"},
        {"nothing=1,2", WATTRUN_ERROR_UNSUPPORTED, "sweep"},
        {"nothing=range(1,3)", WATTRUN_ERROR_UNSUPPORTED, "range() makes a sweep"},
        {"a/b=c", WATTRUN_ERROR_UNSUPPORTED, "config group"},
    };
    static const char yaml[] = "{opt: {rate: 1}, list: [1, 2], nothing: null, ids: {1: a}}";
    wattrun_recipe *recipe = recipe_of(yaml, NULL);
    wattrun_error err;

    (void)state;
    for (size_t i = 0; i < WR_COUNT(cases); i++) {
        assert_refused(wattrun_recipe_override(recipe, &cases[i].text, 1, &err), err, cases[i].status, cases[i].words);
        assert_contains(err.message, cases[i].text);
    }
    assert_yaml(wattrun_recipe_root(recipe), yaml);
    wattrun_recipe_close(recipe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_follow_the_grammar),
        cmocka_unit_test(each_kind_does_its_own_thing),
        cmocka_unit_test(refusals_name_the_override_and_the_way_round),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
