/* Slurm's compressed lists. */
#ifndef WR_PROCESS_SLURM_H
#define WR_PROCESS_SLURM_H

#include "base/file.h"

/* Adds the first `most` names of a list such as "gpu[07-09,12],rack[1-2]n[1-4]". False if it makes no sense. */
bool wr_slurm_hosts(const char *list, size_t most, wr_names *names);

/* An entry of a list of counts such as "4(x2),3". -1 past the end. */
int wr_slurm_count_at(const char *list, int index);

/* The address of the first node of a list: its name, or what Slurm has for it if that does not resolve. */
bool wr_slurm_first_address(const char *list, char *address, size_t size);

#endif
