/* Telling a writer that is at work from one that was killed. */
#ifndef WR_RECORD_LIVENESS_H
#define WR_RECORD_LIVENESS_H

#include "value/value.h"

typedef enum wr_lock_state {
    WR_LOCK_FREE,
    WR_LOCK_HELD,
    WR_LOCK_UNSUPPORTED, /* by the file system */
} wr_lock_state;

/* Takes the lock, unless the answer is that another holds it. Readers probe locks briefly, so it tries for a moment. */
wr_lock_state wr_lock_take(int fd);
wr_lock_state wr_lock_probe(int fd);

/* Adds to a journal's first line what wr_writer_is_live() needs. */
void wr_writer_identify(wattrun_value *first_line);
bool wr_writer_is_live(int fd, const wattrun_value *first_line);

#endif
