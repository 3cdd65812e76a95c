/* The estimates rest on what load usually does. The bounds rest only on the sensor drawing between nothing and its
 * ceiling, so they hold for any load. */
#include "meter/portion.h"

/* A reading's lag is known to about this share of itself. */
static const double LAG_ERROR = 0.75;
static const double LONGEST_POLL_SMEAR_SECONDS = 0.1;

static double clamp(double number, double least, double most)
{
    return fmin(fmax(number, least), most);
}

static void add(wr_portion *portion, double joules, double least, double most)
{
    portion->joules += joules;
    portion->least_joules += least;
    portion->most_joules += most;
}

static void add_guess(wr_portion *portion, const wr_track *track, double watts, double seconds)
{
    add(portion, watts * seconds, 0, fmax(watts, wr_track_ceiling_watts(track)) * seconds);
    portion->measured |= seconds > 0;
}

static void add_blank(wr_portion *portion, const wr_track *track, double seconds)
{
    add(portion, 0, 0, wr_track_ceiling_watts(track) * seconds);
    portion->has_blank |= seconds > 0;
}

/* A tick's energy is split at an edge as if the power were the previous tick's before it, and the next one's after. */
typedef struct tick_split {
    double start, end;
    double previous_watts, next_watts;
} tick_split;

static double share_before(const tick_split *split, double time)
{
    double before = split->previous_watts * (time - split->start);
    double after = split->next_watts * (split->end - time);

    return before > 0 && after > 0 ? before / (before + after) : (time - split->start) / (split->end - split->start);
}

static tick_split split_for(const wr_track *track, uint64_t number)
{
    const wr_timeline *timeline = &track->timeline;
    double own = wr_segment_watts(timeline, number);
    double previous = wr_segment_watts(timeline, number - 1);
    double next = wr_segment_watts(timeline, number + 1);

    if (number == 1 && track->power.count > 0)
        previous = wr_power_at(&track->power, -INFINITY);
    return (tick_split){wr_segment_start(timeline, number), wr_segment_at(timeline, number)->end,
                        previous > 0 ? previous : own, next > 0 ? next : own};
}

static double doubt_of(const wr_track *track, uint64_t number, double seconds)
{
    double unchecked = number >= track->unchecked ? track->disagreement_watts * seconds : 0;

    return wr_segment_at(&track->timeline, number)->doubt_joules + unchecked;
}

static void add_counted(wr_portion *portion, const wr_track *track, uint64_t number, const wr_cover *cover)
{
    const wr_segment *segment = wr_segment_at(&track->timeline, number);
    const wr_segment *previous = wr_segment_at(&track->timeline, number - 1);
    wr_pieces pieces = wr_pieces_in(cover, previous->end, segment->end);
    double length = segment->end - previous->end;

    if (!wr_pieces_next(&pieces))
        return;
    portion->measured = portion->has_counted = true;
    double doubt = doubt_of(track, number, length);
    if (pieces.from <= previous->end && pieces.to >= segment->end) {
        add(portion, segment->joules, fmax(segment->joules - doubt, 0), segment->joules + doubt);
        return;
    }

    tick_split split = split_for(track, number);
    double share = 0, inside = 0;
    do {
        share += share_before(&split, pieces.to) - share_before(&split, pieces.from);
        inside += pieces.to - pieces.from;
    } while (wr_pieces_next(&pieces));

    double own_watts = segment->joules / length;
    double ceiling = fmax(wr_track_ceiling_watts(track), own_watts);
    double least = fmax(segment->joules - ceiling * (length - inside), 0);
    double most = fmin(segment->joules, ceiling * inside);
    double mistimed =
        fmax(previous->end_error, segment->end_error) * fmax(own_watts, fmax(split.previous_watts, split.next_watts));
    add(portion, clamp(segment->joules * share, least, most), least - mistimed - doubt, most + mistimed + doubt);
}

/* Readings blur a step in the load over this long on each side of it. */
static double blur_seconds(const wr_track *track)
{
    return wr_track_power_lag(track) + fmin(1.4 * track->poll_seconds, LONGEST_POLL_SMEAR_SECONDS);
}

/* Takes the level just inside the blur to hold right up to a window's edge, which is right whatever the real lag.
 * `inward` is 1 at its beginning and -1 at its end. */
static void sharpen_edge(wr_portion *portion, const wr_track *track, double edge, double inward)
{
    double blur = blur_seconds(track);
    double inner = edge + inward * blur;
    wr_power_summary around = wr_power_between(&track->power, edge - blur, edge + blur);
    double blurred = wr_power_between(&track->power, fmin(edge, inner), fmax(edge, inner)).joules;
    double reach = (around.most_watts - around.least_watts) * wr_track_power_lag(track);
    double correction = clamp(wr_power_at(&track->power, inner) * blur - blurred, -reach, reach);

    add(portion, correction, correction - LAG_ERROR * reach, correction + LAG_ERROR * reach);
}

static void add_polled_edge(wr_portion *portion, const wr_track *track, const wr_cover *cover, double edge,
                            double inward)
{
    double lag = wr_track_power_lag(track);
    double watts = wr_power_at(&track->power, edge);

    if (cover->is_window && cover->until - cover->edges[0].time >= 3 * blur_seconds(track))
        sharpen_edge(portion, track, edge, inward);
    else
        add(portion, 0, -watts * (lag + track->poll_seconds),
            (wr_track_ceiling_watts(track) - watts) * (lag + track->poll_seconds));
}

static void add_polled(wr_portion *portion, const wr_track *track, const wr_cover *cover, double start, double end)
{
    wr_power_point latest = wr_power_latest(&track->power);
    /* A reading stands at the middle of the time that it averages, so it tells of a little after that too. */
    double seen_until = latest.time + fmin(track->sensor.power_mean_seconds, track->sensor.power_refresh_seconds) / 3;
    double begins = NAN, ends = NAN;

    for (wr_pieces pieces = wr_pieces_in(cover, start, end); wr_pieces_next(&pieces);) {
        double seen = clamp(seen_until, pieces.from, pieces.to);
        wr_power_summary read = wr_power_between(&track->power, pieces.from, seen);
        double sure = read.joules - read.gap_joules;

        add(portion, read.joules, sure - read.doubt_joules,
            sure + read.doubt_joules + read.gap_seconds * wr_track_ceiling_watts(track));
        add_guess(portion, track, latest.watts, pieces.to - seen);
        portion->measured = portion->has_polled = true;
        if (pieces.from > start || pieces.from == cover->edges[0].time)
            begins = pieces.from;
        if (pieces.to < end || pieces.to == cover->until)
            ends = pieces.to;
    }
    if (!isnan(begins))
        add_polled_edge(portion, track, cover, begins, 1);
    if (!isnan(ends))
        add_polled_edge(portion, track, cover, ends, -1);
}

void wr_portion_add_segment(wr_portion *portion, const wr_track *track, uint64_t number, const wr_cover *cover)
{
    const wr_segment *segment = wr_segment_at(&track->timeline, number);
    double start = wr_segment_start(&track->timeline, number);

    switch (segment->kind) {
    case WR_SEGMENT_COUNTED:
        add_counted(portion, track, number, cover);
        break;
    case WR_SEGMENT_POLLED:
        add_polled(portion, track, cover, start, segment->end);
        break;
    case WR_SEGMENT_BRIDGED:
        add_guess(portion, track, segment->bridge_watts, wr_covered_seconds(cover, start, segment->end));
        break;
    case WR_SEGMENT_BLANK:
        add_blank(portion, track, wr_covered_seconds(cover, start, segment->end));
        break;
    case WR_SEGMENT_ASLEEP:
        add(portion, 0, 0,
            segment->doubt_joules * wr_covered_seconds(cover, start, segment->end) / (segment->end - start));
        break;
    }
}

void wr_portion_add_tail(wr_portion *portion, const wr_track *track, const wr_cover *cover, double now)
{
    double start = wr_timeline_end(&track->timeline);
    bool is_polled = wr_track_is_polled(track);
    bool is_overdue = now - track->counter.changed_at > wr_track_longest_wait(track) || track->counter.failing;
    double carried_until = fmax(start, track->counter.changed_at) + wr_track_longest_wait(track);

    if (cover->until <= start || wr_track_has_fault(track, WR_FAULT_ASLEEP))
        return;
    /* A sensor that has stopped answering is followed up to its last answer, and no further. */
    if (is_polled && track->power.count > 0)
        carried_until = track->power_read_at + (isnan(track->read_watts) ? 0 : wr_track_longest_wait(track));
    else if (track->counter.failing)
        carried_until = fmin(carried_until, track->counter.seen_at + track->poll_seconds / 2);
    if (wr_track_has_fresh_power(track, now) && is_overdue && now - start < 2 * WR_FOLD_LAG_SECONDS) {
        is_polled = true;
        carried_until = track->power_read_at + wr_track_longest_wait(track);
    }
    carried_until = clamp(carried_until, start, cover->until);

    if (is_polled && track->power.count > 0)
        add_polled(portion, track, cover, start, carried_until);
    else if (!isnan(track->steady_watts))
        add_guess(portion, track, track->steady_watts, wr_covered_seconds(cover, start, carried_until));
    else if (wr_track_has_fresh_power(track, now))
        add_guess(portion, track, track->read_watts, wr_covered_seconds(cover, start, carried_until));
    else
        carried_until = start;
    add_blank(portion, track, wr_covered_seconds(cover, carried_until, cover->until));
}

/* If the ticks on both sides are alike and those under the window stand out, the window is what made the difference. */
void wr_portion_credit_burst(wr_portion *portion, const wr_track *track, const wr_cover *cover)
{
    const wr_timeline *timeline = &track->timeline;
    double begin = cover->edges[0].time;
    uint64_t last = timeline->last;

    while (last > wr_timeline_first(timeline) + 2 && wr_segment_start(timeline, last) >= cover->until)
        last--;
    uint64_t first = last > 0 && wr_segment_start(timeline, last) > begin ? last - 1 : last;
    if (first < 2 || wr_segment_start(timeline, first) > begin || isnan(wr_segment_watts(timeline, first)) ||
        isnan(wr_segment_watts(timeline, last)))
        return;

    const wr_segment *before = wr_segment_at(timeline, first - 1);
    const wr_segment *final = wr_segment_at(timeline, last);
    double before_watts = wr_segment_watts(timeline, first - 1);
    double after_watts = wr_segment_watts(timeline, last + 1);
    double all = final->joules + (first < last ? wr_segment_at(timeline, first)->joules : 0);
    double inside = all - before_watts * (begin - before->end) - after_watts * (final->end - cover->until);
    double noise = 2 * (before->end_error + final->end_error) * fmax(before_watts, after_watts) +
                   2 * fabs(before_watts - after_watts) * (final->end - before->end);

    if (!isnan(inside) && fabs(inside - portion->joules) > noise)
        portion->joules =
            clamp(inside, 0, fmax(wr_track_ceiling_watts(track) * (cover->until - begin), portion->joules));
}
