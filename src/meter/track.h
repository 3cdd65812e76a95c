/* Turns one sensor's raw readings into a timeline, minding wraps, resets, silences and counters that lie. */
#ifndef WR_METER_TRACK_H
#define WR_METER_TRACK_H

#include "meter/phase.h"
#include "meter/power.h"
#include "meter/timeline.h"
#include "sources/source.h"

/* A counter with no tick of its own moves about this often. */
#define WR_FINE_TICK_SECONDS 0.001

typedef enum wr_fault {
    WR_FAULT_LOST,
    WR_FAULT_HUNG,
    WR_FAULT_READ_FAILED,
    WR_FAULT_RESET,
    WR_FAULT_FROZEN,
    WR_FAULT_DISAGREES,
    WR_FAULT_REPLACED,
    WR_FAULT_GAP,
    WR_FAULT_ASLEEP,
    WR_FAULT_COUNT,
} wr_fault;

typedef struct wr_counter {
    bool has_value;
    bool anchored; /* the timeline ends where the counter stood at `anchor_total` */
    bool has_moved;
    bool failing; /* its latest read gave nothing */
    bool distrusted;
    unsigned implausible_in_a_row;
    uint64_t value;
    uint64_t total; /* of all its good steps, wraps included */
    uint64_t anchor_total;
    double seen_at; /* when a read last gave `value` */
    double changed_at;
    double change_error; /* by how much the change may have come earlier */
    double doubt_joules; /* for the next segment */
} wr_counter;

typedef struct wr_track {
    wr_sensor sensor;
    double poll_seconds;
    double opened_at;
    double read_at; /* the latest attempt */
    wr_timeline timeline;
    wr_power_history power;
    wr_counter counter;
    wr_phase phase;
    uint64_t unchecked;        /* the first segment not yet compared with the power readings */
    double disagreement_watts; /* between the two at the last comparison, which is assumed to go on */

    double steady_watts;  /* the counter's recent rate, or NaN */
    double highest_watts; /* of all that it has been seen to draw */
    double read_watts;    /* the latest power reading, or NaN if that failed */
    double power_read_at;
    double gauges[WR_GAUGE_COUNT];
    double gauges_read_at;

    bool sleep_changed;      /* it woke or fell asleep at some time since the timeline's end */
    unsigned present_faults; /* bits, for those that still hold */
    double fault_at[WR_FAULT_COUNT];
    char problem[256]; /* of the latest failed read */
} wr_track;

void wr_track_init(wr_track *track, const wr_sensor *sensor, double poll_seconds, double now);

void wr_track_note_fault(wr_track *track, wr_fault fault, double now);
void wr_track_hold_fault(wr_track *track, wr_fault fault, bool holds_now, double now);
/* The bits of the faults that held at any time from `since` on. */
unsigned wr_track_faults_since(const wr_track *track, double since);

static inline bool wr_track_has_fault(const wr_track *track, wr_fault fault)
{
    return track->present_faults >> fault & 1;
}

static inline bool wr_track_has_counter(const wr_track *track)
{
    return track->sensor.counter_method && !track->counter.distrusted;
}

static inline bool wr_track_ticks(const wr_track *track)
{
    return wr_track_has_counter(track) && track->sensor.tick_seconds > 0;
}

/* How far a power reading trails the truth, on average. */
static inline double wr_track_power_lag(const wr_track *track)
{
    return (track->sensor.power_refresh_seconds + track->sensor.power_mean_seconds) / 2;
}

/* Its timeline is at present made of power readings. */
bool wr_track_is_polled(const wr_track *track);
/* For how long a reading stands for the present, and a counter may stand still. */
double wr_track_fresh_seconds(const wr_track *track);
double wr_track_frozen_after(const wr_track *track);
bool wr_track_has_fresh_power(const wr_track *track, double now);
/* The longest that a healthy sensor goes without adding to its timeline. */
double wr_track_longest_wait(const wr_track *track);
/* The most that it could be drawing unseen. */
double wr_track_ceiling_watts(const wr_track *track);
/* The present values, or NaN. */
double wr_track_watts(const wr_track *track, double now);
double wr_track_gauge(const wr_track *track, wr_gauge gauge, double now);

/* observe.c. Takes in a read that ran from `start` to `end`. */
void wr_track_observe(wr_track *track, unsigned wanted, const wr_reading *reading, double start, double end);
/* Brings the timeline up to `now`, as far as the reads allow. */
void wr_track_advance(wr_track *track, double now);

/* segments.c. These end the timeline at `time`, give or take `error`: with the counter's total, or without its help. */
void wr_track_append_counted(wr_track *track, double time, double error, double now);
void wr_track_append_uncounted(wr_track *track, double time, double error, double now);

/* agreement.c: compares the latest counted segments with the power readings, and doubts or replaces them. */
void wr_track_check_agreement(wr_track *track, double now);

#endif
