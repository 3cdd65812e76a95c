/* This process's place in a job of many, whichever launcher started it. */
#ifndef WATTRUN_RANKS_H
#define WATTRUN_RANKS_H

#include <wattrun/base.h>

WATTRUN_BEGIN_DECLS

/* What the launcher does not say is -1. With no launcher, this process is rank 0 of 1 on node 0 of 1. */
typedef struct wattrun_ranks {
    size_t size; /* set by the caller */
    /* Constant text: wattrun, torchrun (or any other that sets its variables), openmpi, mvapich, pmi, jsrun or slurm.
     * NULL if there is none. Of nested launchers, the first in that list counts. A Slurm batch script or interactive
     * shell is not a task. */
    const char *launcher;
    int rank, world_size;
    int local_rank, local_world_size; /* on this host */
    int node_rank, node_count;
} wattrun_ranks;

/* Reads the environment afresh. A variable that makes no sense is WATTRUN_ERROR_INVALID. */
WATTRUN_API wattrun_status wattrun_ranks_read(wattrun_ranks *ranks, wattrun_error *err);

/* A TCP port that nothing on this host is using at the moment. */
WATTRUN_API wattrun_status wattrun_find_port(int *port, wattrun_error *err);

WATTRUN_END_DECLS
#endif
