#include "meter/internal.h"

/* A window that begins this soon after another's end shares its reading, so that no energy falls between them. */
static const double SHARED_EDGE_SECONDS = 20e-6;

static wr_tally *tally_of(wattrun_window *window)
{
    return (wr_tally *)window;
}

static wr_edge_reading edge_reading_of(const wr_track *track)
{
    const wr_counter *counter = &track->counter;

    return (wr_edge_reading){track->sensor.cheap && counter->has_value && !counter->failing, counter->total,
                             fmax(counter->seen_at - counter->changed_at, 0)};
}

wattrun_status wattrun_window_begin(wattrun_meter *meter, wattrun_window **out, wattrun_error *err)
{
    if (!out)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "the place for the window is NULL");
    *out = NULL;
    WR_TRY(wr_meter_check_usable(meter, out, err));
    wr_tally *tally = wr_tally_new(meter);
    if (!tally)
        return wr_fail_memory(err);

    pthread_mutex_lock(&meter->lock);
    tally->first_time = wr_meter_now(meter);
    if (tally->first_time - meter->end_read_at > SHARED_EDGE_SECONDS) {
        wr_poll_cheap_counters(meter);
        tally->first_time = wr_meter_now(meter);
    }
    tally->only_edge = (wr_edge){tally->first_time, 1};
    tally->cover = (wr_cover){&tally->only_edge, 1, INFINITY, true};
    for (size_t i = 0; i < meter->count; i++) {
        const wr_track *track = &meter->sensors[i].track;

        tally->shares[i].next_segment = track->timeline.last;
        tally->shares[i].begin = edge_reading_of(track);
    }
    wr_tally_link(tally);
    pthread_mutex_unlock(&meter->lock);
    *out = (wattrun_window *)tally;
    return WATTRUN_OK;
}

/* Returns the time of the edge. */
static double read_end_edge(wr_tally *tally)
{
    wattrun_meter *meter = tally->meter;

    wr_poll_cheap_counters(meter);
    for (size_t i = 0; i < meter->count; i++) {
        const wr_track *track = &meter->sensors[i].track;

        tally->shares[i].end = edge_reading_of(track);
        /* After a fault the timeline is all there is to go by, so it must reach this edge. */
        if (track->sensor.cheap && wr_track_faults_since(track, tally->first_time))
            wr_poll_advance(meter, wr_meter_now(meter));
    }
    meter->end_read_at = wr_meter_now(meter);
    return meter->end_read_at;
}

wattrun_status wattrun_window_peek(wattrun_window *window, wattrun_sample **out, wattrun_error *err)
{
    wr_tally *tally = tally_of(window);

    if (out)
        *out = NULL;
    if (!tally)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "the window is NULL");
    WR_TRY(wr_meter_check_usable(tally->meter, out, err));
    pthread_mutex_lock(&tally->meter->lock);
    wattrun_status status = wr_sample_build(tally->meter, tally, read_end_edge(tally), out, err);
    pthread_mutex_unlock(&tally->meter->lock);
    return status;
}

wattrun_status wattrun_window_end(wattrun_window *window, unsigned flags, wattrun_sample **out, wattrun_error *err)
{
    wr_tally *tally = tally_of(window);
    wattrun_status status = WATTRUN_OK;

    if (out)
        *out = NULL;
    if (!tally)
        return out ? wr_fail(err, WATTRUN_ERROR_ARGUMENT, "the window is NULL") : WATTRUN_OK;
    wattrun_meter *meter = tally->meter;
    WR_TRY(wr_meter_check_usable(meter, tally, err));

    pthread_mutex_lock(&meter->lock);
    if (flags & ~(unsigned)WATTRUN_SETTLE) {
        status = wr_fail(err, WATTRUN_ERROR_ARGUMENT, "unknown flags %#x", flags);
    } else if (out) {
        double now = tally->cover.until = read_end_edge(tally);

        if (flags & WATTRUN_SETTLE) {
            wr_settle(meter, now);
            now = wr_meter_now(meter);
        }
        status = wr_sample_build(meter, tally, now, out, err);
    }
    wr_tally_unlink(tally);
    pthread_mutex_unlock(&meter->lock);
    wr_tally_free(tally);
    return status;
}
