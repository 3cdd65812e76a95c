/* Measurements, kept by all that could change them. */
#ifndef WR_CHOOSE_CACHE_H
#define WR_CHOOSE_CACHE_H

#include "value/value.h"

typedef struct wr_cache {
    const wattrun_value *key; /* a map of parts. The part "job" groups the entries that are of one job */
    char *folder, *path;
    char job_prefix[24]; /* of the names of that job's files */
    int lock;
} wr_cache;

/* Touches no file. `folder` may be NULL. Close the cache even if this fails. */
wattrun_status wr_cache_open(wr_cache *cache, const char *folder, const wattrun_value *key, wattrun_error *err);
void wr_cache_close(wr_cache *cache);

/* {measured_unix_seconds, key, entrants, warnings}, or NULL for a miss, which is also what a damaged entry is. */
wattrun_value *wr_cache_read(const wr_cache *cache);
/* Whether `entry` has the form of one. */
bool wr_cache_entry_is_sound(const wattrun_value *entry);

/* The names of the parts in which the job's latest entry differs. */
wattrun_value *wr_cache_changes(const wr_cache *cache);

/* False while another process is benchmarking for the same key. Held until the cache is closed. */
bool wr_cache_try_lock(wr_cache *cache);

wattrun_status wr_cache_write(const wr_cache *cache, const wattrun_value *entrants, const wattrun_value *warnings,
                              wattrun_error *err);

#endif
