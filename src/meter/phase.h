/* Learns when a slow counter ticks from which reads see it change.
 *
 * A change brackets its tick between two reads. Ticks fall near a grid, so the brackets of many ticks together pin
 * down the grid's period and phase far better than any one of them. */
#ifndef WR_METER_PHASE_H
#define WR_METER_PHASE_H

#include <stdbool.h>
#include <stddef.h>

enum {
    WR_PHASE_TICKS = 32
};

typedef struct wr_bracket {
    double after, before; /* the tick fell between these times */
    double tick;          /* its number on the grid */
} wr_bracket;

/* The times at which tick 0 may have fallen, for one period. */
typedef struct wr_grid {
    double period;
    double earliest, latest;
} wr_grid;

/* Start with {.period = the expected period}. */
typedef struct wr_phase {
    double period;
    wr_bracket run[WR_PHASE_TICKS]; /* the latest changes whose tick numbers are certain, oldest first */
    size_t count;
    bool learnt; /* the period is measured, and no longer only expected */
    bool locked;
    wr_grid grids[3]; /* when locked: the shortest, likeliest and longest period that fit */
    double jitter;
} wr_phase;

/* The old value was still there at `unchanged_at`, and a read from `read_start` to `read_end` saw the new one. */
void wr_phase_note_change(wr_phase *phase, double unchanged_at, double read_start, double read_end);

/* When the tick of run[index] fell, and how far out that may be. */
void wr_phase_place(const wr_phase *phase, size_t index, double *time, double *error);

#endif
