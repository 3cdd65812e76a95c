/* One round of reads. */
#include "meter/internal.h"

/* Of each poll interval, so that a slow driver's gauges never crowd out its counters. */
static const double GAUGE_BUDGET = 0.3;
static const double HUNG_AFTER_SECONDS = 1;

typedef struct source_round {
    wattrun_meter *meter;
    wr_lane *lane;
    const wr_open_source *opened;
    bool is_slow;
    double refresh_start, refresh_end;
} source_round;

static void enter_source(const source_round *reads)
{
    if (!reads->is_slow)
        return;
    reads->lane->call_started = wr_meter_now(reads->meter);
    reads->meter->sampler.calling = reads->lane;
    pthread_mutex_unlock(&reads->meter->lock);
}

static bool leave_source(const source_round *reads, unsigned generation)
{
    wattrun_meter *meter = reads->meter;

    if (!reads->is_slow)
        return true;
    pthread_mutex_lock(&meter->lock);
    reads->lane->call_started = NAN;
    for (size_t i = 0; i < reads->lane->count; i++) {
        wr_track *track = &meter->sensors[reads->lane->first + i].track;

        if (track->present_faults)
            wr_track_hold_fault(track, WR_FAULT_HUNG, false, wr_meter_now(meter));
    }
    if (generation != meter->sampler.generation)
        return false;
    meter->sampler.calling = NULL;
    return true;
}

static bool refresh(source_round *reads)
{
    unsigned generation = reads->meter->sampler.generation;

    if (!reads->opened->source->refresh)
        return true;
    enter_source(reads);
    reads->refresh_start = wr_meter_now(reads->meter);
    reads->opened->source->refresh(reads->opened->state);
    reads->refresh_end = wr_meter_now(reads->meter);
    return leave_source(reads, generation);
}

static bool read_sensor(const source_round *reads, wr_track *track, unsigned wanted)
{
    unsigned generation = reads->meter->sampler.generation;
    wr_reading reading;

    if (wanted == 0 || (reads->is_slow && reads->meter->sampler.stopping))
        return true;
    wr_reading_blank(&reading);
    enter_source(reads);
    double start = wr_meter_now(reads->meter);
    reads->opened->source->read(reads->opened->state, track->sensor.slot, wanted, &reading);
    double end = wr_meter_now(reads->meter);
    if (!leave_source(reads, generation))
        return false;
    if (reads->opened->source->refresh)
        wr_track_observe(track, wanted, &reading, reads->refresh_start, reads->refresh_end);
    else
        wr_track_observe(track, wanted, &reading, start, end);
    return true;
}

static source_round round_of(wattrun_meter *meter, size_t source)
{
    wr_lane *lane = &meter->lanes[source];

    return (source_round){.meter = meter,
                          .lane = lane,
                          .opened = &meter->discovery.sources[source],
                          .is_slow = lane->count > 0 && !meter->sensors[lane->first].track.sensor.cheap};
}

static wr_track *track_at(const source_round *reads, size_t index)
{
    return &reads->meter->sensors[reads->lane->first + index].track;
}

static bool needs_power(const wr_track *track)
{
    return track->sensor.has_power && (wr_track_is_polled(track) || track->counter.failing || track->power.count == 0);
}

static bool read_energy(source_round *reads, bool with_power)
{
    bool in_charge = refresh(reads);

    for (size_t i = 0; in_charge && i < reads->lane->count; i++) {
        wr_track *track = track_at(reads, i);

        in_charge = read_sensor(reads, track, wr_track_has_counter(track) ? WR_READ_COUNTER : 0);
    }
    for (size_t i = 0; in_charge && with_power && i < reads->lane->count; i++) {
        wr_track *track = track_at(reads, i);

        in_charge = read_sensor(reads, track, needs_power(track) ? WR_READ_POWER : 0);
    }
    return in_charge;
}

static bool read_gauges(const source_round *reads, double poll_start)
{
    wattrun_meter *meter = reads->meter;
    double deadline = meter->sampler.polls == 0 ? INFINITY : wr_meter_now(meter) + GAUGE_BUDGET * meter->poll_seconds;

    for (size_t i = 0; i < reads->lane->count && (i == 0 || wr_meter_now(meter) < deadline); i++) {
        wr_track *track = track_at(reads, reads->lane->next_gauges++ % reads->lane->count);
        bool wants_power = track->sensor.has_power && !needs_power(track) && track->power_read_at < poll_start;

        if (!read_sensor(reads, track,
                         (wants_power ? WR_READ_POWER : 0) | (track->sensor.has_gauges ? WR_READ_GAUGES : 0)))
            return false;
    }
    return true;
}

static bool is_idle(const source_round *reads)
{
    return reads->lane->count > 0 && isnan(reads->lane->call_started);
}

void wr_poll_advance(wattrun_meter *meter, double now)
{
    for (size_t i = 0; i < meter->count; i++)
        wr_track_advance(&meter->sensors[i].track, now);
    for (wr_tally *tally = meter->tallies; tally; tally = tally->next)
        wr_tally_fold(tally, now);
}

static bool poll_energy(wattrun_meter *meter, bool with_power)
{
    for (size_t source = 0; source < meter->discovery.source_count; source++) {
        source_round reads = round_of(meter, source);
        double start = wr_meter_now(meter);

        if (is_idle(&reads) && !(read_energy(&reads, with_power) && (!with_power || read_gauges(&reads, start))))
            return false;
    }
    wr_poll_advance(meter, wr_meter_now(meter));
    return true;
}

bool wr_poll_counters(wattrun_meter *meter)
{
    return poll_energy(meter, false);
}

bool wr_poll_all(wattrun_meter *meter)
{
    if (!poll_energy(meter, true))
        return false;
    wr_levels_note_poll(meter, wr_meter_now(meter));
    return true;
}

void wr_poll_cheap_counters(wattrun_meter *meter)
{
    for (size_t source = 0; source < meter->discovery.source_count; source++) {
        source_round reads = round_of(meter, source);

        if (!reads.is_slow && is_idle(&reads))
            read_energy(&reads, false);
    }
}

void wr_poll_flag_slow_calls(wattrun_meter *meter, double now)
{
    for (wr_lane *lane = meter->lanes; lane < meter->lanes + meter->discovery.source_count; lane++) {
        for (size_t i = 0; now - lane->call_started > HUNG_AFTER_SECONDS && i < lane->count; i++)
            wr_track_hold_fault(&meter->sensors[lane->first + i].track, WR_FAULT_HUNG, true, now);
    }
}
