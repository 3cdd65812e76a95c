/* Adds to a track's timeline. */
#include "meter/track.h"

static const double SHORTEST_RATE_SECONDS = 0.04;
static const double LONGEST_BRIDGE_SECONDS = 1;

enum {
    MOST_STEADY_SEGMENTS = 8
};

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

void wr_track_append_uncounted(wr_track *track, double time, double error, double now)
{
    double length = time - wr_timeline_end(&track->timeline);
    wr_segment segment = {.kind = WR_SEGMENT_BLANK, .end = time, .end_error = error};

    if (wr_track_has_fault(track, WR_FAULT_ASLEEP)) {
        segment.kind = WR_SEGMENT_ASLEEP;
        segment.doubt_joules = track->sleep_changed ? length * wr_track_ceiling_watts(track) : 0;
        track->sleep_changed = false;
    } else if (wr_track_has_fresh_power(track, now) &&
               length < wr_track_fresh_seconds(track) + wr_track_frozen_after(track)) {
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
        wr_track_append_uncounted(track, time, error, now);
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

void wr_track_append_counted(wr_track *track, double time, double error, double now)
{
    append_anchor(track, time, error, now);
    if (track->sensor.tick_seconds > 0)
        retime_ticks(track);
    if (wr_segment_at(&track->timeline, track->timeline.last)->kind == WR_SEGMENT_COUNTED) {
        update_steady_watts(track);
        wr_track_check_agreement(track, now);
    }
}
