/* What a check learns of one sensor from its raw readings. It judges them afresh, sharing nothing with the meter. */
#ifndef WR_METER_WATCH_H
#define WR_METER_WATCH_H

#include "sources/source.h"

enum {
    WR_WATCH_INTERVALS = 255
};

/* The reads of one kind: counter, power or gauges. */
typedef struct wr_watch_series {
    uint64_t reads, failures, changes;
    double call_seconds, longest_call_seconds;
    double first_change_at, last_change_at;
    double intervals[WR_WATCH_INTERVALS]; /* the latest, between changes */
} wr_watch_series;

typedef struct wr_watch {
    wr_sensor sensor;
    wr_watch_series counter, power, gauges;
    bool has_count, has_rested, has_slept, lost, hung;
    uint64_t count, wraps, falls;
    double counted_joules;    /* from the counter's first change to its last */
    double watts, watts_at;   /* the latest good reading, or NaN */
    double integrated_joules; /* of the power readings, over the time below */
    double integrated_seconds;
    double integrated_at_first_change, integrated_at_last_change;
    char problem[sizeof((wr_reading *)NULL)->problem];
} wr_watch;

void wr_watch_init(wr_watch *watch, const wr_sensor *sensor);
/* `wanted` is one WR_READ_ flag, and `time` counts from the start of the check. */
void wr_watch_observe(wr_watch *watch, unsigned wanted, const wr_reading *reading, double time, double call_seconds);
/* A device of wattrun_check_devices(), which was watched for `seconds`. */
wattrun_value *wr_watch_to_value(const wr_watch *watch, bool counted, double seconds);

#endif
