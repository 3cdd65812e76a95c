#include "process/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/descriptors.h"
#include "process/environment.h"

static pid_t spawn(const char *const *command, int output)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;

    if (posix_spawn_file_actions_init(&actions) != 0)
        return -1;
    bool failed = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
                  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
                  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
                  posix_spawnp(&pid, command[0], &actions, NULL, (char *const *)command, *wr_environ());
    posix_spawn_file_actions_destroy(&actions);
    return failed ? -1 : pid;
}

static bool read_until(int fd, double deadline, char *text, size_t size)
{
    for (size_t length = 0; length + 1 < size;) {
        double left = deadline - wr_monotonic_seconds();

        if (left <= 0)
            return false;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(left * 1000) + 1) <= 0)
            continue;
        ssize_t count = read(fd, text + length, size - length - 1);
        if (count <= 0)
            return count == 0;
        length += (size_t)count;
        text[length] = '\0';
    }
    return true;
}

bool wr_capture(const char *const *command, double timeout_seconds, char *text, size_t size)
{
    int ends[2];

    text[0] = '\0';
    if (wr_pipe(ends) != 0)
        return false;
    pid_t pid = spawn(command, ends[1]);
    close(ends[1]);
    bool is_whole = pid > 0 && read_until(ends[0], wr_monotonic_seconds() + timeout_seconds, text, size);
    close(ends[0]);
    if (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0) {
        kill(pid, SIGKILL);
        while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    return is_whole;
}
