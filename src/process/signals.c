#include "process/signals.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/descriptors.h"

/* SIGPIPE and SIGXFSZ are here so that a failed write of ours is an error, and not the end of the job's supervisor. */
static const int CAUGHT[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                             SIGXCPU, SIGTSTP, SIGWINCH, SIGCONT, SIGCHLD, SIGPIPE, SIGXFSZ};

/* Its handler does nothing. */
static const int NUDGE = SIGXFSZ;

/* The library's only mutable static. A handler is given no context, and may run on any thread of the calling program.
 */
static atomic_int handler_fd = -1;

static bool is_from_process(const siginfo_t *info)
{
#ifdef __linux__
    return info->si_code <= 0;
#else
    /* macOS does not mark the terminal's signals, so these count as the terminal's while we are in its foreground. */
    bool typed = info->si_signo == SIGINT || info->si_signo == SIGQUIT || info->si_signo == SIGTSTP ||
                 info->si_signo == SIGWINCH;

    return info->si_pid != 0 &&
           !(typed && (tcgetpgrp(STDIN_FILENO) == getpgrp() || tcgetpgrp(STDERR_FILENO) == getpgrp()));
#endif
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int earlier_errno = errno;
    wr_caught caught = {number, is_from_process(info), info->si_pid, wr_monotonic_seconds()};

    (void)context;
    if (number != SIGPIPE && number != SIGXFSZ) {
        ssize_t written = write(atomic_load(&handler_fd), &caught, sizeof caught);
        (void)written; /* a full pipe already wakes its reader */
    }
    errno = earlier_errno;
}

static int open_pipe(wr_signals *signals)
{
    int failure = wr_pipe(signals->ends);

    if (!failure) {
        wr_fd_set_nonblocking(signals->ends[0]);
        wr_fd_set_nonblocking(signals->ends[1]);
    }
    return failure;
}

static void close_pipe(wr_signals *signals)
{
    wr_fd_close(&signals->ends[0]);
    wr_fd_close(&signals->ends[1]);
}

static sigset_t caught_set(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < WR_COUNT(CAUGHT); i++)
        sigaddset(&set, CAUGHT[i]);
    return set;
}

wattrun_status wr_signals_catch(wr_signals *signals, wattrun_error *err)
{
    struct sigaction action = {.sa_sigaction = on_signal};
    sigset_t caught = caught_set();
    int nobody = -1;

    signals->active = false;
    int failure = open_pipe(signals);
    if (failure)
        return wr_fail_errno(err, failure, "cannot make a pipe for signals");
    if (!atomic_compare_exchange_strong(&handler_fd, &nobody, signals->ends[1])) {
        close_pipe(signals);
        return wr_fail(err, WATTRUN_ERROR_BUSY, "this process is already supervising a job");
    }
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < WR_COUNT(CAUGHT); i++) {
        action.sa_flags = SA_SIGINFO | (CAUGHT[i] == NUDGE ? 0 : SA_RESTART);
        sigaction(CAUGHT[i], &action, &signals->earlier[CAUGHT[i]]);
    }
    pthread_sigmask(SIG_UNBLOCK, &caught, &signals->earlier_mask);
    signals->active = true;
    return WATTRUN_OK;
}

bool wr_signals_next(const wr_signals *signals, wr_caught *caught)
{
    return read(signals->ends[0], caught, sizeof *caught) == sizeof *caught;
}

bool wr_signals_was_ignored(const wr_signals *signals, int number)
{
    return signals->earlier[number].sa_handler == SIG_IGN;
}

void wr_signals_suspend(void)
{
    struct sigaction ours, usual = {.sa_handler = SIG_DFL};

    sigaction(SIGTSTP, &usual, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

void wr_signals_release(wr_signals *signals)
{
    if (!signals->active)
        return;
    pthread_sigmask(SIG_SETMASK, &signals->earlier_mask, NULL);
    for (size_t i = 0; i < WR_COUNT(CAUGHT); i++)
        sigaction(CAUGHT[i], &signals->earlier[CAUGHT[i]], NULL);
    atomic_store(&handler_fd, -1);
    close_pipe(signals);
    signals->active = false;
}

void wr_signals_allow_nudges(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, NUDGE);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void wr_signals_nudge(pthread_t thread)
{
    pthread_kill(thread, NUDGE);
}

pid_t wr_signals_fork(double *forked_at)
{
    sigset_t all, earlier;
    char go = 0;
    int gate[2];

    errno = wr_pipe(gate);
    if (errno)
        return -1;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    pid_t pid = fork();
    int failure = errno;
    if (pid != 0) {
        pthread_sigmask(SIG_SETMASK, &earlier, NULL);
        *forked_at = wr_monotonic_seconds();
        wr_write_all(gate[1], &go, 1);
    }
    close(gate[1]);
    while (pid == 0 && read(gate[0], &go, 1) < 0 && errno == EINTR)
        continue;
    close(gate[0]);
    errno = failure;
    return pid;
}

void wr_signals_restore_for_exec(const wr_signals *signals)
{
    for (size_t i = 0; i < WR_COUNT(CAUGHT); i++)
        signal(CAUGHT[i], wr_signals_was_ignored(signals, CAUGHT[i]) ? SIG_IGN : SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &signals->earlier_mask, NULL);
}

int wr_signals_catch_in_child(wr_signals *signals)
{
    sigset_t caught = caught_set();

    close_pipe(signals);
    int failure = open_pipe(signals);
    atomic_store(&handler_fd, signals->ends[1]);
    pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
    return failure;
}

const char *wr_signal_name(int number)
{
#define NAMED(name)                                                                                                    \
    {                                                                                                                  \
        name, #name                                                                                                    \
    }
    static const struct {
        int number;
        const char *name;
    } names[] = {NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP), NAMED(SIGABRT),
                 NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1), NAMED(SIGSEGV), NAMED(SIGUSR2),
                 NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM), NAMED(SIGSTOP), NAMED(SIGTSTP), NAMED(SIGTTIN),
                 NAMED(SIGTTOU), NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS)};
#undef NAMED

    for (size_t i = 0; i < WR_COUNT(names); i++) {
        if (names[i].number == number)
            return names[i].name;
    }
    return NULL;
}
