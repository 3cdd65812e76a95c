/* A counter can return success and still be wrongly scaled. Its own power reading is the only witness. */
#include "meter/track.h"

static const double CHECK_SECONDS = 3;
/* Counters and power readings differ by less than this share on healthy cards. */
static const double DOUBTFUL_SHARE = 0.25;
static const double WRONG_FACTOR = 2;

static void replace_counter(wr_track *track, double now)
{
    wr_timeline *timeline = &track->timeline;

    for (uint64_t at = track->unchecked; at <= timeline->last; at++)
        wr_segment_edit(timeline, at)->kind = WR_SEGMENT_POLLED;
    track->counter.distrusted = true;
    track->steady_watts = NAN;
    wr_track_hold_fault(track, WR_FAULT_REPLACED, true, now);
}

static void spread_doubt(wr_track *track, double watts)
{
    wr_timeline *timeline = &track->timeline;

    for (uint64_t at = track->unchecked; at <= timeline->last; at++) {
        wr_segment *segment = wr_segment_edit(timeline, at);

        segment->doubt_joules += watts * (segment->end - wr_segment_start(timeline, at));
    }
}

void wr_track_check_agreement(wr_track *track, double now)
{
    const wr_timeline *timeline = &track->timeline;
    const wr_segment *last = wr_segment_at(timeline, timeline->last);
    double counted = 0;

    /* Across a silence there are no readings to compare with. */
    if (!wr_track_has_fresh_power(track, now) || track->unchecked < wr_timeline_first(timeline) ||
        last->end - wr_segment_start(timeline, timeline->last) > wr_track_longest_wait(track)) {
        track->unchecked = timeline->last + 1;
        return;
    }
    for (uint64_t at = track->unchecked; at <= timeline->last; at++)
        counted += wr_segment_at(timeline, at)->joules;

    const wr_segment *before = wr_segment_at(timeline, track->unchecked - 1);
    double seconds = last->end - before->end;
    wr_power_summary read = wr_power_between(&track->power, before->end, last->end);
    /* How much of the stretch the readings may have missed, by trailing it or by being out of step. */
    double blind = wr_track_power_lag(track) + fmax(last->end - wr_power_latest(&track->power).time, 0) +
                   before->end_error + last->end_error;
    double limit = track->sensor.max_watts > 0 ? track->sensor.max_watts : 10 * read.most_watts;
    double most = read.joules + read.doubt_joules + blind * limit;
    double least = read.joules - read.doubt_joules - blind * read.most_watts;

    if (counted > WRONG_FACTOR * most || counted < least / WRONG_FACTOR) {
        replace_counter(track, now);
    } else if (seconds >= CHECK_SECONDS || timeline->last - track->unchecked > WR_TIMELINE_LENGTH / 2) {
        double difference = fabs(counted - read.joules);
        double swing = fmax(read.most_watts, track->steady_watts) - fmin(read.least_watts, track->steady_watts);
        bool disagrees = difference > DOUBTFUL_SHARE * fmax(counted, read.joules) + read.doubt_joules + blind * swing;

        if (disagrees && fmax(counted, read.joules) > WRONG_FACTOR * fmin(counted, read.joules) + blind * swing) {
            replace_counter(track, now);
            return;
        }
        if (disagrees)
            spread_doubt(track, difference / seconds);
        track->disagreement_watts = disagrees ? difference / seconds : 0;
        wr_track_hold_fault(track, WR_FAULT_DISAGREES, disagrees, now);
        track->unchecked = timeline->last + 1;
    }
}
