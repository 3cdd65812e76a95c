/* A counter can return success and still be wrongly scaled. Its own power reading is the only witness. */
#include "meter/track.h"

static const double CHECK_SECONDS = 3;
/* Counters and power readings differ by less than this share on healthy cards. */
static const double DOUBTFUL_SHARE = 0.25;
static const double WRONG_FACTOR = 2;
/* Readings that see only part of the time can miss most of a load that keeps in step with them. */
static const double WRONG_FACTOR_IF_PARTLY_BLIND = 10;

enum {
    LEAST_READINGS_TO_REPLACE = 8,
    LEAST_READINGS_TO_DOUBT = 40,
};

static double wrong_factor(const wr_track *track, double seconds, unsigned readings)
{
    double spacing = fmax(track->sensor.power_refresh_seconds, seconds / readings);

    return track->sensor.power_mean_seconds >= spacing ? WRONG_FACTOR : WRONG_FACTOR_IF_PARTLY_BLIND;
}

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

static void judge(wr_track *track, double counted, const wr_power_summary *read, double seconds, double blind,
                  double now)
{
    double larger = fmax(counted, read->joules), smaller = fmin(counted, read->joules);
    double swing = fmax(read->most_watts, track->steady_watts) - fmin(read->least_watts, track->steady_watts);
    bool disagrees = larger - smaller > DOUBTFUL_SHARE * larger + read->doubt_joules + blind * swing;

    if (disagrees && larger > wrong_factor(track, seconds, read->readings) * smaller + blind * swing) {
        replace_counter(track, now);
        return;
    }
    track->disagreement_watts = disagrees ? (larger - smaller) / seconds : 0;
    spread_doubt(track, track->disagreement_watts);
    wr_track_hold_fault(track, WR_FAULT_DISAGREES, disagrees, now);
    track->unchecked = track->timeline.last + 1;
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
                   before->end_error + last->end_error + read.gap_seconds;
    double limit = track->sensor.max_watts > 0 ? track->sensor.max_watts : 10 * read.most_watts;
    double most = read.joules + read.doubt_joules + blind * limit;
    double least = read.joules - read.doubt_joules - blind * read.most_watts;
    double factor = wrong_factor(track, seconds, read.readings);
    bool is_impossible =
        track->sensor.max_watts > 0 && counted > WRONG_FACTOR * fmax(limit, read.most_watts) * (seconds + blind);

    if (is_impossible ||
        (read.readings >= LEAST_READINGS_TO_REPLACE && (counted > factor * most || counted < least / factor))) {
        replace_counter(track, now);
    } else if (seconds >= CHECK_SECONDS && read.readings >= LEAST_READINGS_TO_DOUBT) {
        judge(track, counted, &read, seconds, blind, now);
    } else if (timeline->last - track->unchecked > WR_TIMELINE_LENGTH / 2) {
        if (read.readings >= LEAST_READINGS_TO_DOUBT / 2)
            judge(track, counted, &read, seconds, blind, now);
        track->unchecked = timeline->last + 1;
    }
}
