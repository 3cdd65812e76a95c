/* The last few minutes of one task's levels, in slots of equal length. */
#ifndef WR_WATCH_TAPE_H
#define WR_WATCH_TAPE_H

#include "report/trace.h"

enum {
    WR_TAPE_SLOTS = 300
};

/* Of a task. Those of its devices follow, WR_DIALS for each. */
enum {
    WR_TRACK_POWER,
    WR_TRACK_JOB_CPUS,
    WR_TRACK_JOB_MEMORY,
    WR_TRACK_HOST_CPU,
    WR_TRACK_HOST_MEMORY_PCT,
    WR_TASK_TRACKS,
};

typedef enum wr_dial {
    WR_DIAL_POWER,
    WR_DIAL_UTILIZATION,
    WR_DIAL_MEMORY,
    WR_DIAL_TEMPERATURE,
    WR_DIALS,
} wr_dial;

typedef struct wr_tape_track {
    float levels[WR_TAPE_SLOTS];
    bool has_been_known;
} wr_tape_track;

/* Start with {0}. */
typedef struct wr_tape {
    wr_tape_track *tracks;
    size_t count, capacity;
    int64_t first, last; /* the slots that it has been given, from 1 */
    bool is_live;
} wr_tape;

static inline size_t wr_device_track(size_t device, wr_dial dial)
{
    return WR_TASK_TRACKS + device * WR_DIALS + dial;
}

/* Fills the slots up to `slot`. */
wattrun_status wr_tape_add(wr_tape *tape, int64_t slot, const wr_stretch *stretch, wattrun_error *err);
/* False if the task has no such level to add at that time. Otherwise *level is NaN if it is unknown. A live task that
 * is behind the others is taken to be as it last was. */
bool wr_tape_level(const wr_tape *tape, size_t track, int64_t slot, double *level);
void wr_tape_free(wr_tape *tape);

#endif
