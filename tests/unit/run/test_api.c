/* wattrun_run() as part of a larger program. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wattrun/wattrun.h>

#include "process/descriptors.h"
#include "support/testing.h"

#define SH(script) ((const char *const[]){"sh", "-c", (script), NULL})

static void on_signal(int number)
{
    (void)number;
}

static void the_caller_keeps_its_handlers_descriptors_and_children(void **state)
{
    wattrun_run_options options = {.size = sizeof options, .command = SH("exit 4")};
    struct sigaction action = {.sa_handler = on_signal};
    fd_set before, after;
    wattrun_error err;
    int exit_code, status;
    pid_t own_child = fork();

    if (own_child == 0)
        _exit(9);
    sigaction(SIGINT, &action, NULL);
    wr_fd_list(&before);
    for (int nproc = 0; nproc < 3; nproc++) {
        options.nproc = nproc;
        options.name = nproc == 2 ? "a" : NULL;
        options.root = *state;
        assert_ok(wattrun_run(&options, &exit_code, NULL, &err), err);
        assert_int_equal(exit_code, 4);
    }
    wr_fd_list(&after);
    assert_memory_equal(&before, &after, sizeof before);
    sigaction(SIGINT, NULL, &action);
    assert_true(action.sa_handler == on_signal);
    assert_int_equal(waitpid(own_child, &status, 0), own_child);
    assert_int_equal(WEXITSTATUS(status), 9);
}

static void the_callers_memory_is_not_the_jobs(void **state)
{
    wattrun_run_options options = {.size = sizeof options, .command = SH("sleep 0.4")};
    size_t bytes = 128 << 20;
    volatile char *ballast = malloc(bytes);
    wattrun_value *summary;
    wattrun_error err;

    (void)state;
    assert_present(ballast);
    for (size_t at = 0; at < bytes; at += 4096)
        ballast[at] = 1;
    assert_ok(wattrun_run(&options, NULL, &summary, &err), err);
    const wattrun_value *job = wattrun_value_get(wattrun_value_get(summary, "system"), "job");
    assert_false(wr_get_number(job, "peak_memory_gb") > 0.03);
    wattrun_value_free(summary);
    free((void *)ballast);
}

static void a_run_is_resumed_and_its_recipe_read_back(void **state)
{
    wattrun_run_options first = {.size = sizeof first,
                                 .command = SH("grep -q 'lr: 2' $WATTRUN_CONFIG"),
                                 .root = *state,
                                 .config_dir = *state,
                                 .config_name = "train"};
    wattrun_run_options second = {
        .size = sizeof second, .root = *state, .overrides = (const char *const[]){"lr=2", NULL}};
    wattrun_recipe *recipe;
    wattrun_value *summary;
    wattrun_error err;
    int exit_code;

    write_file(*state, "train.yaml", "lr: 1\n");
    assert_ok(wattrun_run(&first, &exit_code, NULL, &err), err);
    assert_int_equal(exit_code, 1);
    assert_ok(wattrun_resume("train", &second, &exit_code, &summary, &err), err);
    assert_int_equal(exit_code, 0);
    assert_int_equal(wattrun_value_count(wattrun_value_get(summary, "attempts")), 2);
    assert_ok(wattrun_recipe_of_run(wr_get_string(summary, "folder", ""), NULL, &recipe, &err), err);
    assert_near(wr_get_number(wattrun_recipe_root(recipe), "lr"), 2, 0);
    wattrun_recipe_close(recipe);
    wattrun_value_free(summary);
}

static void failures_of_the_call_have_a_shells_exit_codes(void **state)
{
    wattrun_run_options options = {.size = sizeof options, .command = (const char *const[]){"/none", NULL}};
    wattrun_value *summary;
    wattrun_error err;
    int exit_code;

    (void)state;
    assert_int_equal(wattrun_run(&options, &exit_code, &summary, &err), WATTRUN_ERROR_JOB);
    assert_true(exit_code == 127 && !summary);
    options.pue = NAN;
    assert_int_equal(wattrun_run(&options, &exit_code, &summary, &err), WATTRUN_ERROR_ARGUMENT);
    assert_contains(err.message, "pue");
    assert_int_equal(exit_code, 125);
    assert_int_equal(wattrun_run(NULL, NULL, NULL, NULL), WATTRUN_ERROR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_caller_keeps_its_handlers_descriptors_and_children),
        cmocka_unit_test(the_callers_memory_is_not_the_jobs),
        scratch_test(a_run_is_resumed_and_its_recipe_read_back),
        cmocka_unit_test(failures_of_the_call_have_a_shells_exit_codes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
