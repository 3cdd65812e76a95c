/* A process between the supervisor and the job. As the job's parent it inherits every orphan, so it can end them all
 * when the supervisor asks or dies. As a descendant of the supervisor it also sees which signals were sent to everyone.
 * It is a fork of a threaded program, and never allocates. */
#ifndef WR_PROCESS_GUARDIAN_H
#define WR_PROCESS_GUARDIAN_H

#include "process/brood.h"

/* The supervisor writes these to the socket, and reads a wr_event for all that happens. */
typedef struct wr_order {
    int signal_number; /* SIGKILL ends every descendant */
    bool whole_groups;
    double caught_at; /* if not 0: the supervisor caught it then, and the job may have had it too */
} wr_order;

typedef struct wr_guardian_plan {
    int socket;
    bool sweeps;               /* when the supervisor dies; otherwise the job goes on */
    const char *const *litter; /* files, then their folder, to remove after that; ends with NULL */
} wr_guardian_plan;

/* Call in the child of wr_signals_fork(). Exits when no descendant is left. */
_Noreturn void wr_guardian_run(const wr_guardian_plan *plan, wr_brood *brood, wr_signals *signals);

#endif
