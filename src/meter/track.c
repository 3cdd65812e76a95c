/* A track's state, and what it says of the present. */
#include "meter/track.h"

static const double FRESH_SECONDS = 2;
static const double BUSY_SCHEDULER_SECONDS = 0.25;

void wr_track_init(wr_track *track, const wr_sensor *sensor, double poll_seconds, double now)
{
    track->sensor = *sensor;
    track->poll_seconds = poll_seconds;
    track->opened_at = track->counter.changed_at = track->timeline.ring[0].end = now;
    track->phase.period = sensor->tick_seconds > 0 ? sensor->tick_seconds : WR_FINE_TICK_SECONDS;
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

void wr_track_hold_fault(wr_track *track, wr_fault fault, bool holds_now, double now)
{
    if (holds_now || wr_track_has_fault(track, fault))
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

double wr_track_fresh_seconds(const wr_track *track)
{
    return fmax(FRESH_SECONDS, 3 * track->poll_seconds);
}

bool wr_track_has_fresh_power(const wr_track *track, double now)
{
    return !isnan(track->read_watts) && now - track->power_read_at < wr_track_fresh_seconds(track) &&
           !wr_track_has_fault(track, WR_FAULT_HUNG);
}

double wr_track_longest_wait(const wr_track *track)
{
    return 1.5 * track->phase.period + 2 * track->poll_seconds + BUSY_SCHEDULER_SECONDS;
}

double wr_track_frozen_after(const wr_track *track)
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
    return now - track->gauges_read_at < wr_track_fresh_seconds(track) ? track->gauges[gauge] : NAN;
}
