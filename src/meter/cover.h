/* The time that a window or tally covers: wherever more stretches have begun than ended. */
#ifndef WR_METER_COVER_H
#define WR_METER_COVER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct wr_edge {
    double time;
    long depth; /* the stretches that are open from here on */
} wr_edge;

typedef struct wr_cover {
    const wr_edge *edges; /* in order of time */
    size_t count;
    double until;   /* nothing later is covered */
    bool is_window; /* one stretch, whose edges are taken to be where the load changes */
} wr_cover;

/* Goes through the covered pieces of a span of time. */
typedef struct wr_pieces {
    const wr_cover *cover;
    size_t next;
    double limit;
    double from, to; /* the present piece */
} wr_pieces;

wr_pieces wr_pieces_in(const wr_cover *cover, double from, double to);
bool wr_pieces_next(wr_pieces *pieces);

double wr_covered_seconds(const wr_cover *cover, double from, double to);
/* How many separate pieces have ended by `time`. */
size_t wr_pieces_ended(const wr_cover *cover, double time);

#endif
