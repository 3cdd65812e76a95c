#include "meter/track.h"

#include <string.h>

#include "base/text.h"

/* A counter with no tick of its own moves about this often. */
static const double FINE_TICK_SECONDS = 0.001;
static const double SHORTEST_SEGMENT_SECONDS = 0.005;
static const double SHORTEST_RATE_SECONDS = 0.04;
static const double LONGEST_BRIDGE_SECONDS = 1;
/* A silent counter may yet come back with all that it missed. After this long it is no longer waited for. */
static const double LONGEST_SILENCE_SECONDS = 30;
static const double FRESH_SECONDS = 2;
static const double BUSY_SCHEDULER_SECONDS = 0.25;
static const double LEAST_IMPLAUSIBLE_WATTS = 2000;

enum {
    MOST_STEADY_SEGMENTS = 8,
    MOST_IMPLAUSIBLE_STEPS = 4,
};

void wr_track_init(wr_track *track, const wr_sensor *sensor, double poll_seconds, double now)
{
    track->sensor = *sensor;
    track->poll_seconds = poll_seconds;
    track->opened_at = track->counter.changed_at = track->timeline.ring[0].end = now;
    track->phase.period = sensor->tick_seconds > 0 ? sensor->tick_seconds : FINE_TICK_SECONDS;
    track->power.gap_seconds = 2 * poll_seconds + sensor->power_mean_seconds + BUSY_SCHEDULER_SECONDS;
    track->read_at = now;
    track->unchecked = 1;
    track->steady_watts = track->read_watts = NAN;
    for (size_t i = 0; i < WR_GAUGE_COUNT; i++)
        track->gauges[i] = NAN;
    for (size_t i = 0; i < WR_FAULT_COUNT; i++)
        track->fault_at[i] = -INFINITY;
}

void wr_track_note_fault(wr_track *track, wr_fault fault, double now)
{
    track->fault_at[fault] = now;
}

static bool holds(const wr_track *track, wr_fault fault)
{
    return track->present_faults >> fault & 1;
}

void wr_track_hold_fault(wr_track *track, wr_fault fault, bool holds_now, double now)
{
    if (holds_now || holds(track, fault))
        wr_track_note_fault(track, fault, now);
    track->present_faults = (track->present_faults & ~(1U << fault)) | (unsigned)holds_now << fault;
}

unsigned wr_track_faults_since(const wr_track *track, double since)
{
    unsigned faults = track->present_faults;

    for (unsigned fault = 0; fault < WR_FAULT_COUNT; fault++)
        faults |= (unsigned)(track->fault_at[fault] > since) << fault;
    return faults;
}

bool wr_track_is_polled(const wr_track *track)
{
    return !wr_track_has_counter(track) ||
           wr_segment_at(&track->timeline, track->timeline.last)->kind == WR_SEGMENT_POLLED;
}

static double fresh_seconds(const wr_track *track)
{
    return fmax(FRESH_SECONDS, 3 * track->poll_seconds);
}

bool wr_track_has_fresh_power(const wr_track *track, double now)
{
    return !isnan(track->read_watts) && now - track->power_read_at < fresh_seconds(track) &&
           !holds(track, WR_FAULT_HUNG);
}

double wr_track_longest_wait(const wr_track *track)
{
    return 1.5 * track->phase.period + 2 * track->poll_seconds + BUSY_SCHEDULER_SECONDS;
}

static double frozen_after(const wr_track *track)
{
    return fmin(fmax(track->sensor.has_power ? 1 : 2, 5 * track->sensor.tick_seconds), 10);
}

double wr_track_ceiling_watts(const wr_track *track)
{
    static const double usual[WR_COMPONENT_COUNT] = {
        [WR_COMPONENT_CPU] = 100, [WR_COMPONENT_GPU] = 150,  [WR_COMPONENT_DRAM] = 20,
        [WR_COMPONENT_ANE] = 10,  [WR_COMPONENT_OTHER] = 50,
    };
    double limit = fmax(track->sensor.max_watts, track->gauges[WR_GAUGE_POWER_LIMIT_WATTS]);

    if (limit > 0)
        return fmax(limit, track->highest_watts);
    return fmax(usual[track->sensor.component], 2 * track->highest_watts);
}

double wr_track_watts(const wr_track *track, double now)
{
    bool has_rate = wr_track_has_counter(track) && !isnan(track->steady_watts) && !track->counter.failing &&
                    now - track->counter.changed_at < wr_track_longest_wait(track) && !wr_track_is_polled(track);
    bool is_smoothed = track->sensor.power_mean_seconds > 2 * fmax(track->phase.period, track->poll_seconds);

    if (wr_track_has_fresh_power(track, now) && !(has_rate && is_smoothed))
        return track->read_watts;
    return has_rate ? track->steady_watts : NAN;
}

double wr_track_gauge(const wr_track *track, wr_gauge gauge, double now)
{
    return now - track->gauges_read_at < fresh_seconds(track) ? track->gauges[gauge] : NAN;
}

static void append(wr_track *track, wr_segment segment)
{
    segment.end = fmax(segment.end, wr_timeline_end(&track->timeline) + 1e-6);
    *wr_segment_edit(&track->timeline, ++track->timeline.last) = segment;
}

/* The rate over as many of the latest segments as agree with it, which evens out the error in their times. */
static void update_steady_watts(wr_track *track)
{
    const wr_timeline *timeline = &track->timeline;
    double joules = 0, seconds = 0, error = wr_segment_at(timeline, timeline->last)->end_error;
    double start_error = 0;

    for (uint64_t at = timeline->last, taken = 0; !isnan(wr_segment_watts(timeline, at)); at--, taken++) {
        const wr_segment *segment = wr_segment_at(timeline, at);
        double length = segment->end - wr_segment_start(timeline, at);
        double next_error = wr_segment_at(timeline, at - 1)->end_error;

        if (taken >= MOST_STEADY_SEGMENTS)
            break;
        if (seconds >= SHORTEST_RATE_SECONDS &&
            fabs(segment->joules * seconds / fmax(joules, 1e-12) - length) >
                (start_error + next_error) + (error + start_error) * length / seconds)
            break;
        joules += segment->joules;
        seconds += length;
        start_error = next_error;
    }
    track->steady_watts = joules / seconds;
    double surely_watts = joules / (seconds + error + start_error);
    if (track->sensor.max_watts > 0)
        surely_watts = fmin(surely_watts, 2 * track->sensor.max_watts);
    track->highest_watts = fmax(track->highest_watts, surely_watts);
}

/* Ends the timeline at `time` with no help from the counter. */
static void append_uncounted(wr_track *track, double time, double error, double now)
{
    double length = time - wr_timeline_end(&track->timeline);
    wr_segment segment = {.kind = WR_SEGMENT_BLANK, .end = time, .end_error = error};

    if (holds(track, WR_FAULT_ASLEEP)) {
        segment.kind = WR_SEGMENT_ASLEEP;
        segment.doubt_joules = track->sleep_changed ? length * wr_track_ceiling_watts(track) : 0;
        track->sleep_changed = false;
    } else if (wr_track_has_fresh_power(track, now) && length < fresh_seconds(track) + frozen_after(track)) {
        segment.kind = WR_SEGMENT_POLLED;
    } else if (!isnan(track->steady_watts) && length <= fmax(LONGEST_BRIDGE_SECONDS, wr_track_longest_wait(track))) {
        segment.kind = WR_SEGMENT_BRIDGED;
        segment.bridge_watts = track->steady_watts;
    } else if (wr_track_has_fresh_power(track, now)) {
        wr_track_note_fault(track, WR_FAULT_GAP, now);
    }
    if (segment.kind != WR_SEGMENT_POLLED)
        track->steady_watts = NAN;
    append(track, segment);
    track->counter.anchored = false;
}

/* Ends the timeline at `time`, when the counter stood where it does now. */
static void append_anchor(wr_track *track, double time, double error, double now)
{
    wr_counter *counter = &track->counter;

    if (counter->anchored) {
        double joules = (double)(counter->total - counter->anchor_total) * track->sensor.joules_per_count;

        append(track, (wr_segment){WR_SEGMENT_COUNTED, time, error, joules, counter->doubt_joules});
    } else {
        append_uncounted(track, time, error, now);
        track->unchecked = track->timeline.last + 1;
    }
    counter->anchored = true;
    counter->anchor_total = counter->total;
    counter->doubt_joules = 0;
}

/* Each new tick sharpens the times of those before it. */
static void retime_ticks(wr_track *track)
{
    wr_timeline *timeline = &track->timeline;
    uint64_t first = timeline->last + 1 - track->phase.count;

    for (size_t i = 0; i < track->phase.count; i++) {
        wr_segment *segment = wr_segment_edit(timeline, first + i);

        wr_phase_place(&track->phase, i, &segment->end, &segment->end_error);
        if (first + i > 1)
            segment->end = fmax(segment->end, wr_segment_start(timeline, first + i) + 1e-6);
    }
    /* The value that was there at the start dates from a tick before the first one seen. */
    if (first <= 2 && wr_segment_at(timeline, 1)->kind == WR_SEGMENT_COUNTED) {
        wr_segment *origin = wr_segment_edit(timeline, 0);
        const wr_segment *next = wr_segment_at(timeline, 1);
        double period = track->phase.period;
        bool is_adjacent = next->end - period < track->opened_at + next->end_error;

        origin->end = fmin(is_adjacent ? next->end - period : track->opened_at - period / 2, track->opened_at);
        origin->end_error = next->end_error + period * (track->phase.locked && is_adjacent ? 0.05 : 0.5);
    }
}

static void append_counted(wr_track *track, double time, double error, double now)
{
    append_anchor(track, time, error, now);
    if (track->sensor.tick_seconds > 0)
        retime_ticks(track);
    if (wr_segment_at(&track->timeline, track->timeline.last)->kind == WR_SEGMENT_COUNTED) {
        update_steady_watts(track);
        wr_track_check_agreement(track, now);
    }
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
    if (count < counter->value && seconds > FRESH_SECONDS * 5)
        most_watts = 2 * wr_track_ceiling_watts(track);
    return (double)*step * track->sensor.joules_per_count <= most_watts * (seconds + 1);
}

/* Two reads cannot show how often the counter wrapped between them. */
static void doubt_unseen_wraps(wr_track *track, uint64_t step, double now)
{
    double range_joules =
        fmax((double)track->sensor.count_range * track->sensor.joules_per_count, track->sensor.hidden_range_joules);
    double unseen_joules =
        wr_track_ceiling_watts(track) * (now - track->counter.seen_at) - (double)step * track->sensor.joules_per_count;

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
    if (holds(track, WR_FAULT_FROZEN) || !counter->anchored)
        track->phase.count = 0;
    wr_track_hold_fault(track, WR_FAULT_FROZEN, false, end);
    if (track->sensor.tick_seconds > 0) {
        double time, error;

        wr_phase_note_change(&track->phase, counter->seen_at, start, end);
        wr_phase_place(&track->phase, track->phase.count - 1, &time, &error);
        append_counted(track, time, error, end);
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
    } else if (start - counter->changed_at > frozen_after(track)) {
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
    track->sleep_changed |= holds(track, WR_FAULT_ASLEEP) != reading->asleep;
    if (holds(track, WR_FAULT_ASLEEP) && !reading->asleep) {
        append_uncounted(track, start, 0, end);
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

void wr_track_advance(wr_track *track, double now)
{
    const wr_counter *counter = &track->counter;
    double end = wr_timeline_end(&track->timeline);
    bool has_counter = wr_track_has_counter(track);
    bool is_silent = !has_counter || holds(track, WR_FAULT_FROZEN) || counter->implausible_in_a_row > 1 ||
                     (counter->failing && now - counter->changed_at > frozen_after(track));
    /* A counter that went unread, as in a stopped process, has not been silent: its next read brings all it counted. */
    double tried_until = holds(track, WR_FAULT_HUNG) ? now : track->read_at;

    if (now - end < SHORTEST_SEGMENT_SECONDS)
        return;
    if (holds(track, WR_FAULT_ASLEEP) || (is_silent && wr_track_has_fresh_power(track, now))) {
        append_uncounted(track, now, 0, now);
    } else if (has_counter && track->sensor.tick_seconds == 0 && counter->implausible_in_a_row == 0 &&
               counter->has_moved && counter->changed_at - end >= SHORTEST_SEGMENT_SECONDS) {
        append_counted(track, counter->changed_at, FINE_TICK_SECONDS + counter->change_error, now);
    } else if (tried_until - fmax(end, counter->implausible_in_a_row > 0 ? end : counter->changed_at) >
               LONGEST_SILENCE_SECONDS + wr_track_longest_wait(track)) {
        append_uncounted(track, now, 0, now);
    }
}
