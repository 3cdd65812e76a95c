#include "support/recipes.h"

static const char config[] = "{n: 2, s: n, m: {x: 1.5, y: '${.x}', l: [a, '${...n}']}, link: '${m}', unset: '\?\?\?'}";

static wattrun_recipe *with_text(const char *text, const wattrun_recipe_options *options)
{
    wattrun_recipe *recipe = recipe_of(config, options);
    wattrun_value *value = wr_string(text);
    wattrun_error err;

    assert_ok(wattrun_recipe_set(recipe, NULL, "v", value, WATTRUN_SET_ADD, &err), err);
    wattrun_value_free(value);
    return recipe;
}

static void each_form_gives_its_value(void **state)
{
    static const char *const cases[][2] = {
        {"${n}", "2"},
        {"${n}${ m.y }", "'21.5'"},
        {"${${s}}", "2"},
        {"${link.l[1]}", "2"},
        {"${link}", "{x: 1.5, y: 1.5, l: [a, 2]}"},
        {"<${m.l}>", "\"<['a', '${...n}']>\""},
        {"\\${n} \\\\${n} \\n", "'${n} \\2 \\n'"},
        {"${oc.env:WATTRUN_TEST_VARIABLE}", "'[1, x]'"},
        {"${oc.decode:${oc.env:WATTRUN_TEST_VARIABLE}}", "[1, x]"},
        {"${oc.env:WATTRUN_TEST_ABSENT,1.0}", "'1.0'"},
        {"${oc.select:unset,{k: '${n}'}}", "{k: '2'}"},
        {"${oc.create:'{a: 1, b: \"\\${.a}\"}'}", "{a: 1, b: 1}"},
        {"${oc.dict.keys:m}", "[x, 'y', l]"},
        {"${oc.dict.values:.m}", "[1.5, 1.5, [a, 2]]"},
        {"${add:${n},true,9223372036854775807}", "9223372036854775810"},
        {"${div:${mul:${n},3},4}", "1.5"},
        {"${cond:[],a,${last:${m.l}}}", "2"},
        {"${getitem:${first:[${m}]},y}", "1.5"},
        {"${len:'héé'}", "3"},
        {"${now:%Y-%m-%d %H:%M:%S.%f %b%z}", "'2001-09-09 01:46:40.250000 Sep'"},
        {"${hydra_output_dir:/runs,x}", "/runs/x"},
    };

    (void)state;
    setenv("WATTRUN_TEST_VARIABLE", "[1, x]", 1);
    setenv("TZ", "UTC", 1);
    for (size_t i = 0; i < WR_COUNT(cases); i++) {
        wattrun_recipe_options options = {.size = sizeof options, .now_unix_seconds = 1e9 + 0.25};
        wattrun_recipe *recipe = with_text(cases[i][0], &options);

        assert_resolves(recipe, "v", 0, cases[i][1]);
        wattrun_recipe_close(recipe);
    }
}

static void failures_have_their_own_status(void **state)
{
    static const struct {
        const char *text;
        wattrun_status status;
        const char *words;
    } cases[] = {
        {"${lnk.x}", WATTRUN_ERROR_INTERPOLATION, "v: in '${lnk.x}': there is no key 'lnk' (did you mean 'link'?)"},
        {"${unset}", WATTRUN_ERROR_MISSING_VALUE, "unset=VALUE"},
        {"${v}", WATTRUN_ERROR_INTERPOLATION, "cycle"},
        {"${..n}", WATTRUN_ERROR_INTERPOLATION, "above the root"},
        {"${m.l.${n}}", WATTRUN_ERROR_INTERPOLATION, "must give a string"},
        {"${class:torch.nn.ReLU}", WATTRUN_ERROR_UNSUPPORTED, "'class' is not built in"},
        {"${oc.evn:HOME}", WATTRUN_ERROR_UNSUPPORTED, "did you mean 'oc.env'"},
        {"${:1.0}", WATTRUN_ERROR_INTERPOLATION, "expected a key"},
        {"${add:1,\n2} ${m.l[0] \n}", WATTRUN_ERROR_INTERPOLATION, "expected a value"},
        {"${div:1,0}", WATTRUN_ERROR_INTERPOLATION, "division by zero"},
    };

    (void)state;
    for (size_t i = 0; i < WR_COUNT(cases); i++) {
        wattrun_recipe *recipe = with_text(cases[i].text, NULL);
        wattrun_value *value;
        wattrun_error err;

        assert_refused(wattrun_recipe_resolve(recipe, NULL, NULL, 0, &value, &err), err, cases[i].status,
                       cases[i].words);
        assert_null(value);
        wattrun_recipe_close(recipe);
    }
}

static void flags_leave_some_as_written(void **state)
{
    wr_buffer log = {0};
    wattrun_recipe_options options = {.size = sizeof options, .log = collect_log, .log_context = &log};
    wattrun_recipe *recipe = recipe_of("{a: 1, ok: {p: '${py:${a}}', q: '${a}', t: '\\${a}'}, bad: '${b}', "
                                       "far: {r: '${py:${..a}}'}, deep: {link: '${far}'}}",
                                       &options);
    wattrun_value *value;
    wattrun_error err;

    (void)state;
    assert_resolves(recipe, "ok", WATTRUN_RESOLVE_LENIENT, "{p: '${py:${a}}', q: 1, t: '${a}'}");
    assert_resolves(recipe, "ok.t", WATTRUN_RESOLVE_ESCAPED, "'\\${a}'");
    assert_resolves(recipe, "deep", WATTRUN_RESOLVE_LENIENT, "{link: '${far}'}");
    assert_refused(wattrun_recipe_resolve(recipe, NULL, NULL, WATTRUN_RESOLVE_LENIENT, &value, &err), err,
                   WATTRUN_ERROR_INTERPOLATION, "no key 'b'");
    assert_int_equal(log.length, 0);
    assert_resolves(recipe, "bad", WATTRUN_RESOLVE_KEEP_BROKEN, "'${b}'");
    assert_contains(wr_buffer_text(&log), "no key 'b'");
    wattrun_recipe_close(recipe);
    wr_buffer_free(&log);
}

typedef struct counter {
    wattrun_recipe *recipe;
    int64_t calls;
} counter;

/* Gives [the calls so far, its second argument, the key that its first names]. */
static wattrun_status count_calls(void *context, const wattrun_value *arguments, wattrun_value **out,
                                  wattrun_error *err)
{
    counter *c = context;
    const wattrun_value *n;

    assert_int_equal(wattrun_recipe_set(c->recipe, NULL, "n", arguments, 0, NULL), WATTRUN_ERROR_ARGUMENT);
    WR_TRY(wattrun_recipe_get(c->recipe, NULL, wattrun_value_string(wattrun_value_at(arguments, 0), ""), &n, err));
    *out = wr_list();
    wr_list_add(*out, wr_int(++c->calls));
    wr_list_add(*out, wr_value_copy(wattrun_value_at(arguments, 1)));
    wr_list_add(*out, wr_value_copy(n));
    return WATTRUN_OK;
}

static void callers_resolvers_come_first_and_run_on_each_use(void **state)
{
    wattrun_resolvers *resolvers;
    wattrun_value *value;
    wattrun_error err;

    (void)state;
    assert_ok(wattrun_resolvers_open(&resolvers, &err), err);
    counter c = {
        recipe_of("{n: 7, l: ['${n}'], ok: {a: '${len:n,${l}}', b: '${.a}'}, bad: '${len:nn}', self: '${len:self}'}",
                  &(wattrun_recipe_options){.size = sizeof(wattrun_recipe_options), .resolvers = resolvers})};
    assert_ok(wattrun_resolvers_set(resolvers, "len", count_calls, &c, &err), err);
    assert_resolves(c.recipe, "ok", 0, "{a: [1, [7], 7], b: [2, [7], 7]}");
    assert_refused(wattrun_recipe_resolve(c.recipe, NULL, "bad", 0, &value, &err), err, WATTRUN_ERROR_INTERPOLATION,
                   "the resolver 'len' failed: there is no key 'nn'");
    assert_refused(wattrun_recipe_resolve(c.recipe, NULL, "self", 0, &value, &err), err, WATTRUN_ERROR_INTERPOLATION,
                   "cycle");
    assert_ok(wattrun_resolvers_set(resolvers, "len", NULL, NULL, &err), err);
    assert_resolves(c.recipe, "bad", 0, "2");
    wattrun_recipe_close(c.recipe);
    wattrun_resolvers_close(resolvers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_its_value),
        cmocka_unit_test(failures_have_their_own_status),
        cmocka_unit_test(flags_leave_some_as_written),
        cmocka_unit_test(callers_resolvers_come_first_and_run_on_each_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
