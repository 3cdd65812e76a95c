/* A sysfs file that follows a load of the simulated machine. */
#ifndef TESTS_SUPPORT_FEED_H
#define TESTS_SUPPORT_FEED_H

#include <stddef.h>
#include <stdint.h>

#include "support/sim.h"

typedef enum feed_kind {
    FEED_ENERGY,       /* joules times the scale, as text */
    FEED_POWER,        /* the last 50 ms's mean watts times the scale, as text */
    FEED_TABLE_ENERGY, /* joules times the scale, as 64 bits at `table_offset` of a file that is there */
} feed_kind;

typedef struct feed {
    feed_kind kind;
    const sim_load *load;
    double scale;
    double shift;   /* added after scaling */
    uint64_t range; /* at which it wraps, or 0 */
    size_t table_offset;
    bool stopped;
    int fd; /* kept open, so that replacing or removing the file ends the feed */
} feed;

void feed_open(feed *file, const char *folder, const char *name, double now);
void feed_write(const feed *file, double now);
void feed_close(const feed *file);

#endif
