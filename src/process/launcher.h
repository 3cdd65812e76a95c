/* What other launchers tell their tasks. */
#ifndef WR_PROCESS_LAUNCHER_H
#define WR_PROCESS_LAUNCHER_H

#include <wattrun/ranks.h>

#include "base/buffer.h"

/* TORCHELASTIC_RUN_ID begins with this in the ranks that wattrun starts. */
#define WR_RUN_ID_PREFIX "wattrun-"

/* NULL if unset or empty. */
const char *wr_variable(const char *name);

/* Whether the launcher has set torch's variables itself. */
bool wr_launcher_speaks_torch(const wattrun_ranks *ranks);

/* Adds text that all tasks of one launch share, and as far as the launcher allows, no other launch. */
void wr_launch_id(const wattrun_ranks *ranks, wr_buffer *id);

/* Adds text that stays the same when Slurm requeues the job or torchrun restarts it, or nothing if neither could.
 * Returns whether that has happened. */
bool wr_restart_id(const wattrun_ranks *ranks, wr_buffer *id);

/* The first name of a list such as "gpu[07-09,12],cpu1". False if it makes no sense. */
bool wr_slurm_first_host(const char *list, char *host, size_t size);

/* An entry of a list of counts such as "4(x2),3". -1 past the end. */
int wr_slurm_count_at(const char *list, int index);

#endif
