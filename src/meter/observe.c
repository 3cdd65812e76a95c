/* Judges each raw reading: a step, a wrap, a reset, a standstill or a failure. */
#include <string.h>

#include "base/text.h"
#include "meter/track.h"

static const double SHORTEST_SEGMENT_SECONDS = 0.005;
/* A silent counter may yet come back with all that it missed. After this long it is no longer waited for. */
static const double LONGEST_SILENCE_SECONDS = 30;
static const double LONGEST_GENEROUS_WRAP_SECONDS = 10;
static const double LEAST_IMPLAUSIBLE_WATTS = 2000;

enum {
    MOST_IMPLAUSIBLE_STEPS = 4
};

/* What was seen before a long stop says nothing of what was drawn during it. */
static double most_unseen_watts(const wr_track *track, double seconds)
{
    static const double largest[WR_COMPONENT_COUNT] = {
        [WR_COMPONENT_CPU] = 600, [WR_COMPONENT_GPU] = 1000,   [WR_COMPONENT_DRAM] = 200,
        [WR_COMPONENT_ANE] = 50,  [WR_COMPONENT_OTHER] = 1000,
    };
    bool has_limit = fmax(track->sensor.max_watts, track->gauges[WR_GAUGE_POWER_LIMIT_WATTS]) > 0;

    if (has_limit || seconds <= LONGEST_GENEROUS_WRAP_SECONDS)
        return wr_track_ceiling_watts(track);
    return fmax(wr_track_ceiling_watts(track), largest[track->sensor.component]);
}

/* How far the counter went to reach `count`. False if it cannot have: it was reset, or is talking nonsense. */
static bool plausible_step(const wr_track *track, uint64_t count, double now, uint64_t *step)
{
    const wr_counter *counter = &track->counter;
    uint64_t range = track->sensor.count_range;
    double seconds = now - counter->changed_at + track->phase.period;

    if (count < counter->value && (range == 0 || counter->value > range))
        return false;
    *step = count >= counter->value ? count - counter->value : range - counter->value + count;
    double most_watts = fmax(LEAST_IMPLAUSIBLE_WATTS, 4 * track->sensor.max_watts);
    /* After a long silence a reset would pass for a wrap under that generous limit. */
    if (count < counter->value && seconds > LONGEST_GENEROUS_WRAP_SECONDS)
        most_watts = fmax(2 * wr_track_ceiling_watts(track), most_unseen_watts(track, now - counter->seen_at));
    return (double)*step * track->sensor.joules_per_count <= most_watts * (seconds + 1);
}

/* Two reads cannot show how often the counter wrapped between them. */
static void doubt_unseen_wraps(wr_track *track, uint64_t step, double now)
{
    double range_joules =
        fmax((double)track->sensor.count_range * track->sensor.joules_per_count, track->sensor.hidden_range_joules);
    double seconds = now - track->counter.seen_at;
    double unseen_joules = most_unseen_watts(track, seconds) * seconds - (double)step * track->sensor.joules_per_count;

    if (range_joules > 0 && unseen_joules >= range_joules) {
        track->counter.doubt_joules += floor(unseen_joules / range_joules) * range_joules;
        wr_track_note_fault(track, WR_FAULT_GAP, now);
    }
}

static void rebase(wr_track *track, double now)
{
    wr_track_note_fault(track, WR_FAULT_RESET, now);
    track->counter.anchored = false;
    track->phase.count = 0;
    if (++track->counter.implausible_in_a_row > MOST_IMPLAUSIBLE_STEPS && wr_track_has_fresh_power(track, now)) {
        track->counter.distrusted = true;
        wr_track_hold_fault(track, WR_FAULT_REPLACED, true, now);
    }
}

static void observe_change(wr_track *track, uint64_t count, double start, double end)
{
    wr_counter *counter = &track->counter;
    uint64_t step;

    if (!plausible_step(track, count, end, &step)) {
        rebase(track, end);
        return;
    }
    doubt_unseen_wraps(track, step, end);
    counter->total += step;
    counter->has_moved = true;
    counter->implausible_in_a_row = 0;
    if (wr_track_has_fault(track, WR_FAULT_FROZEN) || !counter->anchored)
        track->phase.count = 0;
    wr_track_hold_fault(track, WR_FAULT_FROZEN, false, end);
    if (track->sensor.tick_seconds > 0) {
        double time, error;

        wr_phase_note_change(&track->phase, counter->seen_at, start, end);
        wr_phase_place(&track->phase, track->phase.count - 1, &time, &error);
        wr_track_append_counted(track, time, error, end);
    }
}

static void observe_count(wr_track *track, const wr_reading *reading, double start, double end)
{
    wr_counter *counter = &track->counter;
    uint64_t range = track->sensor.count_range;

    counter->failing = !reading->has_count || (range > 0 && reading->count > range);
    if (counter->failing)
        return;
    if (!counter->has_value) {
        counter->has_value = true;
        counter->anchored = track->timeline.last == 0 && end - track->opened_at < wr_track_longest_wait(track);
        counter->changed_at = end;
        if (counter->anchored)
            track->opened_at = track->timeline.ring[0].end = end;
    } else if (reading->count != counter->value || reading->at_rest) {
        /* A fine counter that was seen standing still is not as fine as it is said to be. */
        bool stood_still = counter->seen_at - counter->changed_at > SHORTEST_SEGMENT_SECONDS;

        counter->change_error = end - (stood_still ? counter->seen_at : start);
        observe_change(track, reading->count, start, end);
        counter->changed_at = end;
    } else if (start - counter->changed_at > wr_track_frozen_after(track)) {
        wr_track_hold_fault(track, WR_FAULT_FROZEN, true, end);
    }
    counter->value = reading->count;
    counter->seen_at = start;
}

static void observe_power(wr_track *track, double watts, double time)
{
    bool last_read_worked = !isnan(track->read_watts); /* otherwise the gap has a warning already */
    bool plausible = watts > 0 && watts <= fmax(LEAST_IMPLAUSIBLE_WATTS * 5, 4 * track->sensor.max_watts);

    /* A rail that is switched off does read zero. Beside a counter, zero is a sensor that is not filled in. */
    plausible |= watts == 0 && !track->sensor.counter_method;
    track->read_watts = plausible ? watts : NAN;
    if (!plausible)
        return;
    if (wr_track_is_polled(track) && track->power.count > 0 && time - track->power_read_at > track->power.gap_seconds &&
        last_read_worked)
        wr_track_note_fault(track, WR_FAULT_GAP, time);
    track->power_read_at = time;
    track->highest_watts = fmax(track->highest_watts, watts);
    wr_power_add(&track->power, time - wr_track_power_lag(track), watts);
}

static void note_failure(wr_track *track, unsigned wanted, const wr_reading *reading, double now)
{
    bool has_no_count = (wanted & WR_READ_COUNTER) && wr_track_has_counter(track) && track->counter.failing;
    bool has_no_power =
        (wanted & WR_READ_POWER) && track->sensor.has_power && !wr_track_has_counter(track) && isnan(track->read_watts);

    if (reading->lost || reading->asleep || !(has_no_count || has_no_power || reading->problem[0]))
        return;
    wr_text_copy(track->problem, sizeof track->problem,
                 reading->problem[0] ? reading->problem : "it gave no value, or an impossible one");
    wr_track_note_fault(track, WR_FAULT_READ_FAILED, now);
}

void wr_track_observe(wr_track *track, unsigned wanted, const wr_reading *reading, double start, double end)
{
    track->read_at = end;
    track->sleep_changed |= wr_track_has_fault(track, WR_FAULT_ASLEEP) != reading->asleep;
    if (wr_track_has_fault(track, WR_FAULT_ASLEEP) && !reading->asleep) {
        wr_track_append_uncounted(track, start, 0, end);
        track->counter.changed_at = track->counter.seen_at = start;
    }
    wr_track_hold_fault(track, WR_FAULT_ASLEEP, reading->asleep, end);
    wr_track_hold_fault(track, WR_FAULT_LOST, reading->lost, end);
    if ((wanted & WR_READ_POWER) || reading->lost || reading->asleep)
        observe_power(track, reading->watts, (start + end) / 2);
    if ((wanted & WR_READ_GAUGES) || reading->lost) {
        memcpy(track->gauges, reading->gauges, sizeof track->gauges);
        track->gauges_read_at = end;
    }
    if ((wanted & WR_READ_COUNTER) && wr_track_has_counter(track))
        observe_count(track, reading, start, end);
    note_failure(track, wanted, reading, end);
}

static bool counter_is_silent(const wr_track *track, double now)
{
    const wr_counter *counter = &track->counter;

    return !wr_track_has_counter(track) || wr_track_has_fault(track, WR_FAULT_FROZEN) ||
           counter->implausible_in_a_row > 1 ||
           (counter->failing && now - counter->changed_at > wr_track_frozen_after(track));
}

/* A counter that went unread, as in a stopped process, has not been silent: its next read brings all that it counted.
 */
static bool is_given_up_on(const wr_track *track, double end, double now)
{
    double tried_until = wr_track_has_fault(track, WR_FAULT_HUNG) ? now : track->read_at;
    double heard_at = track->counter.implausible_in_a_row > 0 ? end : fmax(end, track->counter.changed_at);

    return tried_until - heard_at > LONGEST_SILENCE_SECONDS + wr_track_longest_wait(track);
}

void wr_track_advance(wr_track *track, double now)
{
    const wr_counter *counter = &track->counter;
    double end = wr_timeline_end(&track->timeline);

    if (now - end < SHORTEST_SEGMENT_SECONDS)
        return;
    bool needs_no_counter = wr_track_has_fault(track, WR_FAULT_ASLEEP) ||
                            (counter_is_silent(track, now) && wr_track_has_fresh_power(track, now));
    bool has_fine_step = wr_track_has_counter(track) && track->sensor.tick_seconds == 0 &&
                         counter->implausible_in_a_row == 0 && counter->has_moved &&
                         counter->changed_at - end >= SHORTEST_SEGMENT_SECONDS;

    if (has_fine_step && !needs_no_counter)
        wr_track_append_counted(track, counter->changed_at, WR_FINE_TICK_SECONDS + counter->change_error, now);
    else if (needs_no_counter || is_given_up_on(track, end, now))
        wr_track_append_uncounted(track, now, 0, now);
}
