/* What is worth waiting for. Each test also holds once its wait has gone on too long. */

#include "meter/internal.h"

static const double LONGEST_POWER_WAIT_SECONDS = 0.25;
static const double FIRST_RATE_SECONDS = 0.3;
/* A fine counter that has not moved in this long is not going to. */
static const double FIRST_MOVE_SECONDS = 0.02;

static bool is_out_of_action(const wr_track *track)
{
    return track->present_faults & (1U << WR_FAULT_LOST | 1U << WR_FAULT_HUNG | 1U << WR_FAULT_ASLEEP);
}

static bool is_settled(const wr_track *track, double time, double now)
{
    const wr_timeline *timeline = &track->timeline;

    if (is_out_of_action(track))
        return true;
    if (wr_track_is_polled(track))
        return track->power.count == 0 || wr_power_latest(&track->power).time >= time + wr_track_power_lag(track) ||
               now - time > LONGEST_POWER_WAIT_SECONDS;
    if (track->sensor.cheap)
        return timeline->last > 0 || now - track->opened_at > FIRST_MOVE_SECONDS;
    if (wr_track_has_fault(track, WR_FAULT_FROZEN))
        return true;
    return (timeline->last > 1 && wr_segment_start(timeline, timeline->last) >= time) ||
           now - time > 2.2 * track->phase.period + 0.1;
}

void wr_settle(wattrun_meter *meter, double time)
{
    wr_poll_cheap_counters(meter);
    wr_poll_advance(meter, wr_meter_now(meter));
    wr_sampler_await(meter, is_settled, time);
}

void wr_meter_settle(wattrun_meter *meter, double time)
{
    if (wr_has_forked(&meter->owner))
        return;
    pthread_mutex_lock(&meter->lock);
    wr_settle(meter, fmin(time, wr_meter_now(meter)));
    pthread_mutex_unlock(&meter->lock);
}

static bool has_first_rate(const wr_track *track, double time, double now)
{
    double patience = track->sensor.tick_seconds > 0 ? FIRST_RATE_SECONDS : 3 * FIRST_MOVE_SECONDS;

    (void)time;
    if (is_out_of_action(track) || !wr_track_has_counter(track) || wr_track_has_fresh_power(track, now))
        return true;
    return now - track->opened_at > patience;
}

void wr_settle_first_rates(wattrun_meter *meter)
{
    wr_sampler_await(meter, has_first_rate, 0);
}
