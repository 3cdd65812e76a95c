/* The whole contest, on scripted timings. It prints the rates that docs/choosing.md gives. */
#include <stdio.h>

#include "choose/contest.h"
#include "support/testing.h"
#include "value/documents.h"

enum {
    DRAWS = 1000
};

typedef struct script {
    uint64_t seed;
    double gain, noise;
    double hiccup; /* multiplies the challenger's second trial */
    int trials[2];
    char order[64];
} script;

static double next_time(script *timings, size_t index)
{
    double radius = sqrt(-2 * log(1 - next_random(&timings->seed)));
    double normal = radius * cos(2 * M_PI * next_random(&timings->seed));

    return fmax(0.05, 1 + timings->noise * normal) / (index == 1 ? timings->gain : 1);
}

static wattrun_status scripted_trial(void *context, size_t index, int round, wattrun_value **measurement,
                                     wattrun_error *err)
{
    script *timings = context;
    wattrun_value *map = wr_map();
    double seconds = round < 0 ? 1000 : next_time(timings, index);

    timings->trials[index] += round >= 0;
    timings->order[strlen(timings->order)] = "ic"[index];
    wr_map_set(map, "basis", wr_string("times"));
    wr_set_number(map, "seconds",
                  index == 1 && round == 1 && timings->hiccup > 0 ? seconds * timings->hiccup : seconds);
    return wr_value_finish(map, measurement, err);
}

static bool challenger_wins(script *timings, double min_gain, double budget_seconds)
{
    wr_contest contest = {{WR_TIME, min_gain}, 1, 3, 15, budget_seconds, scripted_trial, timings};
    wattrun_value *entrants = wr_list();
    wattrun_error err;

    memset(timings->order, 0, sizeof timings->order);
    timings->trials[0] = timings->trials[1] = 0;
    wr_list_add(entrants, wr_entrant("incumbent"));
    wr_list_add(entrants, wr_entrant("challenger"));
    assert_ok(wr_contest_run(&contest, entrants, &err), err);
    assert_in_range(timings->trials[1], 3, 15);
    size_t winner = wr_winner(entrants, &contest.criterion);
    wattrun_value_free(entrants);
    return winner == 1;
}

static double win_rate(double gain, double noise, double min_gain)
{
    script timings = {.seed = 20, .gain = gain, .noise = noise};
    double wins = 0, plain_wins = 0, trials = 0;

    for (int draw = 0; draw < DRAWS; draw++) {
        double sums[2] = {0};

        wins += challenger_wins(&timings, min_gain, INFINITY);
        trials += timings.trials[1];
        for (size_t i = 0; i < 4; i++)
            sums[i % 2] += next_time(&timings, i % 2);
        plain_wins += sums[0] / sums[1] >= min_gain;
    }
    printf("true gain %.2f, noise %2.0f%%, threshold %.1f: wins %5.1f%% in %4.1f trials; two trials give %5.1f%%\n",
           gain, 100 * noise, min_gain, 100 * wins / DRAWS, trials / DRAWS, 100 * plain_wins / DRAWS);
    return wins / DRAWS;
}

static void noise_is_not_taken_for_a_gain_and_does_not_hide_one(void **state)
{
    (void)state;
    assert_true(win_rate(1, 0.2, 1.2) <= 0.02);
    assert_true(win_rate(1.5, 0.2, 1.2) >= 0.80);
    assert_true(win_rate(2, 0.2, 1.2) >= 0.98);
}

static void quiet_timings_follow_the_threshold(void **state)
{
    (void)state;
    assert_true(win_rate(1.17, 0.01, 1.2) <= 0.01);
    assert_true(win_rate(1.23, 0.01, 1.2) >= 0.99);
    assert_true(win_rate(1.46, 0.01, 1.5) <= 0.01);
    assert_true(win_rate(1.54, 0.01, 1.5) >= 0.99);
}

static void a_clear_answer_stops_early_and_trials_alternate(void **state)
{
    script timings = {.seed = 1, .gain = 3, .noise = 0.01};

    (void)state;
    assert_true(challenger_wins(&timings, 1.2, INFINITY));
    assert_string_equal(timings.order, "ciicciic");
}

static void a_gain_equal_to_the_threshold_wins(void **state)
{
    script timings = {.seed = 1, .gain = 1.2};

    (void)state;
    assert_true(challenger_wins(&timings, 1.2, INFINITY));
}

static void one_hiccup_does_not_change_the_answer(void **state)
{
    script timings = {.seed = 1, .gain = 1.5, .noise = 0.02, .hiccup = 50};

    (void)state;
    assert_true(challenger_wins(&timings, 1.2, INFINITY));
    assert_in_range(timings.trials[1], 4, 8);
}

static void a_spent_budget_adds_no_trial(void **state)
{
    script timings = {.seed = 1, .gain = 1.2, .noise = 0.2};

    (void)state;
    assert_false(challenger_wins(&timings, 1.2, -1));
    assert_int_equal(timings.trials[1], 3);
}

static void the_interval_holds_the_truth_as_often_as_it_says(void **state)
{
    script timings = {.seed = 3, .gain = 1.5, .noise = 0.1};

    (void)state;
    for (size_t count = 2; count <= 15; count++) {
        int misses = 0;

        for (int draw = 0; draw < DRAWS; draw++) {
            wr_costs costs[2];

            costs[0].count = costs[1].count = count;
            for (size_t i = 0; i < 2 * count; i++)
                costs[i % 2].values[i / 2] = next_time(&timings, i % 2);
            wr_comparison comparison = wr_compare_costs(&costs[0], &costs[1], 1.2);
            misses += comparison.low > 1.5 || comparison.high < 1.5;
        }
        check_that(misses <= 20, "%d misses with %zu trials", misses, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_is_not_taken_for_a_gain_and_does_not_hide_one),
        cmocka_unit_test(quiet_timings_follow_the_threshold),
        cmocka_unit_test(a_clear_answer_stops_early_and_trials_alternate),
        cmocka_unit_test(a_gain_equal_to_the_threshold_wins),
        cmocka_unit_test(one_hiccup_does_not_change_the_answer),
        cmocka_unit_test(a_spent_budget_adds_no_trial),
        cmocka_unit_test(the_interval_holds_the_truth_as_often_as_it_says),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
