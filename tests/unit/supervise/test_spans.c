#include <stdio.h>

#include "supervise/spans.h"
#include "support/rig.h"

static wr_spans open_spans(rig *bench)
{
    rig_add_cards(bench, 1);
    rig_open(bench, NULL);
    rig_wait(bench, 2);
    return (wr_spans){bench->meter, wr_list(), .cpu_read_at = sim_now(bench->machine)};
}

static void close_spans(wr_spans *spans)
{
    wattrun_value_free(spans->warnings);
    wr_spans_free(spans);
}

static void mark(rig *bench, wr_spans *spans, const char *name, bool begins, bool from_peer)
{
    wr_spans_take(spans,
                  &(wr_mark){sim_now(bench->machine), begins, from_peer, name, {{"tokens", 5}}, !begins && !from_peer});
}

static void a_peers_stretch_adds_energy_but_no_count_or_cpu_time(void **state)
{
    rig *bench = *state;
    wr_spans spans = open_spans(bench);

    rig_set_gpu_watts(bench, 200);
    rig_wait(bench, 1);
    mark(bench, &spans, "step", true, false);
    rig_wait(bench, 1);
    mark(bench, &spans, "step", true, true);
    rig_wait(bench, 1);
    mark(bench, &spans, "step", false, false);
    mark(bench, &spans, "step", false, false); /* cannot end the peer's */
    rig_wait(bench, 1);
    wr_spans_end_open(&spans, sim_now(bench->machine), true);
    wr_spans_note_cpu(&spans, sim_now(bench->machine), 8);
    rig_wait(bench, 1);

    wattrun_value *list = wr_spans_value(&spans, true);
    const wattrun_value *step = wattrun_value_at(list, 0);
    assert_near(wr_get_number(step, "duration_seconds"), 3, 1e-6);
    assert_near(wr_get_number(step, "energy_joules"), 600, 6);
    assert_near(wr_get_number(step, "count"), 1, 0);
    assert_near(wr_get_number(wattrun_value_get(step, "counts"), "tokens"), 5, 0);
    assert_near(wr_get_number(step, "cpu_seconds"), 4, 1e-6);
    assert_present(find_warning(spans.warnings, "span_not_begun"));
    wattrun_value_free(list);
    close_spans(&spans);
}

static void names_past_the_limit_cost_one_warning(void **state)
{
    rig *bench = *state;
    wr_spans spans = open_spans(bench);
    char name[32];

    for (int i = 0; i < 2 * WR_MOST_SPAN_NAMES; i++) {
        snprintf(name, sizeof name, "epoch %d", i);
        mark(bench, &spans, name, true, false);
        mark(bench, &spans, name, false, false);
    }
    assert_int_equal(spans.count, WR_MOST_SPAN_NAMES);
    assert_int_equal(wattrun_value_count(spans.warnings), 1);
    assert_present(find_warning(spans.warnings, "too_many_spans"));
    close_spans(&spans);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_peers_stretch_adds_energy_but_no_count_or_cpu_time),
        rig_test(names_past_the_limit_cost_one_warning),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
