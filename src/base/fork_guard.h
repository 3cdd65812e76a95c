/* Tells the process that made a handle from a child of fork(), with no system call where the system allows. */
#ifndef WR_BASE_FORK_GUARD_H
#define WR_BASE_FORK_GUARD_H

#include <stdbool.h>
#include <sys/types.h>
#include <unistd.h>

typedef struct wr_fork_guard {
    pid_t pid;
    bool *is_parent; /* in a page that a child sees as zeros; NULL where there is none */
} wr_fork_guard;

void wr_fork_guard_open(wr_fork_guard *guard);
void wr_fork_guard_close(wr_fork_guard *guard);

static inline bool wr_has_forked(const wr_fork_guard *guard)
{
    return guard->is_parent ? !*guard->is_parent : guard->pid != getpid();
}

#endif
