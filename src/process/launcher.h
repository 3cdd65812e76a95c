/* What other launchers tell their tasks. */
#ifndef WR_PROCESS_LAUNCHER_H
#define WR_PROCESS_LAUNCHER_H

#include <wattrun/ranks.h>

#include "base/buffer.h"

/* TORCHELASTIC_RUN_ID begins with this in the ranks that wattrun starts. */
#define WR_RUN_ID_PREFIX "wattrun-"

/* NULL if unset or empty. */
const char *wr_variable(const char *name);

bool wr_is_launcher(const wattrun_ranks *ranks, const char *name);
/* Whether the launcher has set torch's variables itself. */
bool wr_launcher_speaks_torch(const wattrun_ranks *ranks);

/* Adds text that all tasks of one launch share, and as far as the launcher allows, no other launch. */
void wr_launch_id(const wattrun_ranks *ranks, wr_buffer *id);

/* Adds text that stays the same when Slurm requeues the job or torchrun restarts it, or nothing if neither could. */
void wr_restart_id(const wattrun_ranks *ranks, wr_buffer *id);
/* How often that has happened. */
int wr_launcher_restarts(const wattrun_ranks *ranks);

#endif
