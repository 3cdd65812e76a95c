#include "process/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "system/processes.h"

int wr_fd_keep(int fd)
{
    if (fd < 0 || (fd > STDERR_FILENO && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0))
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int failure = errno;

    close(fd);
    errno = failure;
    return moved;
}

static int keep_pair(int result, int ends[2])
{
    ends[0] = result == 0 ? wr_fd_keep(ends[0]) : -1;
    ends[1] = result == 0 ? wr_fd_keep(ends[1]) : -1;
    if (ends[0] >= 0 && ends[1] >= 0)
        return 0;
    int failure = errno;
    wr_fd_close(&ends[0]);
    wr_fd_close(&ends[1]);
    return failure;
}

int wr_pipe(int ends[2])
{
    return keep_pair(pipe(ends), ends);
}

int wr_socket_pair(int ends[2])
{
    return keep_pair(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), ends);
}

void wr_fd_set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

void wr_fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void note_open(void *open_now, int fd)
{
    if (fd < FD_SETSIZE)
        FD_SET(fd, (fd_set *)open_now);
}

void wr_fd_list(fd_set *open_now)
{
    FD_ZERO(open_now);
    wr_process_visit_descriptors(note_open, open_now);
}

static void count_open(void *count, int fd)
{
    (void)fd;
    ++*(rlim_t *)count;
}

wattrun_status wr_fd_make_room(size_t count, struct rlimit *earlier, wattrun_error *err)
{
    enum {
        SPARE = 24
    };
    rlim_t needed = count + SPARE;

    if (getrlimit(RLIMIT_NOFILE, earlier) != 0)
        return wr_fail_errno(err, errno, "cannot read the limit on open files");
    wr_process_visit_descriptors(count_open, &needed);
    if (needed <= earlier->rlim_cur || setrlimit(RLIMIT_NOFILE, &(struct rlimit){needed, earlier->rlim_max}) == 0)
        return WATTRUN_OK;
    return wr_fail(err, WATTRUN_ERROR_LIMIT,
                   "the job needs room for %llu open files, but the hard limit (ulimit -Hn) is %llu",
                   (unsigned long long)needed, (unsigned long long)earlier->rlim_max);
}
