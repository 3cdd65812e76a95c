/* A job's processes, whether they are our own children or a guardian's. */
#ifndef WR_PROCESS_FAMILY_H
#define WR_PROCESS_FAMILY_H

#include "process/brood.h"

typedef enum wr_guard {
    WR_GUARD_NONE,
    WR_GUARD_WITNESS, /* a guardian only so that no signal arrives twice */
    WR_GUARD_SWEEP,   /* nothing outlives the job, or us */
} wr_guard;

/* Start with {0}, and fill in the first three. */
typedef struct wr_family {
    wr_brood brood;
    wr_guard guard;
    const char *const *litter; /* see wr_guardian_plan */

    bool started, was_adopting;
    size_t next_to_start;
    const wr_signals *signals;
    pid_t guardian;
    int socket; /* poll it; -1 with no guardian, and once it has gone */
    wr_tree tree;
    wr_usage ended;
    double inherited_bytes; /* a peak of memory up to this may be ours, not the child's */
} wr_family;

/* How each child's start went comes as an event. None is started after one that failed. */
wattrun_status wr_family_start(wr_family *family, wr_signals *signals, wattrun_error *err);
/* False if nothing has happened. Call after each signal, and when the socket is readable. */
bool wr_family_next(wr_family *family, wr_event *event);

void wr_family_signal(wr_family *family, int signal_number, bool whole_groups);
/* Passes on a signal that we caught, unless the job had it too. */
void wr_family_pass_on(wr_family *family, const wr_caught *caught, bool whole_groups);
/* Signals every descendant. */
void wr_family_signal_all(wr_family *family, int signal_number);
/* Whether the guardian is still there, as it is for as long as it has descendants. */
bool wr_family_is_guarded(const wr_family *family);

/* Of the whole tree so far. */
wr_usage wr_family_usage(wr_family *family);
double wr_family_cpu_seconds(wr_family *family);

void wr_family_close(wr_family *family);

#endif
