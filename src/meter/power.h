/* A sensor's recent power readings, joined by straight lines and held level beyond both ends. */
#ifndef WR_METER_POWER_H
#define WR_METER_POWER_H

#include <stdint.h>

enum {
    WR_POWER_READINGS = 512
};

typedef struct wr_power_point {
    double time; /* the middle of the time that the reading stands for */
    double watts;
} wr_power_point;

typedef struct wr_power_history {
    wr_power_point ring[WR_POWER_READINGS];
    uint64_t count;
    double gap_seconds; /* readings further apart than this say nothing sure of the time between them */
} wr_power_history;

typedef struct wr_power_summary {
    double joules;
    double doubt_joules; /* the power may have changed anywhere between two readings */
    double least_watts, most_watts;
    double gap_seconds, gap_joules; /* the part of the time, and of `joules`, that lies in gaps */
    unsigned readings;
} wr_power_summary;

void wr_power_add(wr_power_history *history, double time, double watts);

/* These need at least one reading. */
wr_power_point wr_power_latest(const wr_power_history *history);
double wr_power_at(const wr_power_history *history, double time);
wr_power_summary wr_power_between(const wr_power_history *history, double from, double to);

#endif
