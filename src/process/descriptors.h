#ifndef WR_PROCESS_DESCRIPTORS_H
#define WR_PROCESS_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "base/error.h"

/* Makes a new descriptor close on exec, and moves it clear of the standard streams in case one of those is closed.
 * Gives its number, or closes it and gives -1. A negative one passes through. */
int wr_fd_keep(int fd);
/* A pipe whose ends have been through wr_fd_keep(). Returns 0 or an errno value, and then both ends are -1. */
int wr_pipe(int ends[2]);
int wr_socket_pair(int ends[2]);
void wr_fd_set_nonblocking(int fd);
/* Accepts -1, and leaves -1. */
void wr_fd_close(int *fd);

/* The descriptors that are open now. Taken before any driver is loaded, they are those that a job should inherit. */
void wr_fd_list(fd_set *open_now);

/* Raises the soft limit on open files, if need be, to leave room for `count` more. Gives the old limit. */
wattrun_status wr_fd_make_room(size_t count, struct rlimit *earlier, wattrun_error *err);

#endif
