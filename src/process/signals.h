/* Turns signals into reads from a pipe while children are supervised. Handlers belong to the whole process, so only
 * one of these can be active at a time. */
#ifndef WR_PROCESS_SIGNALS_H
#define WR_PROCESS_SIGNALS_H

#include <pthread.h>
#include <signal.h>
#include <sys/types.h>

#include "base/error.h"

enum {
    WR_SIGNAL_LIMIT = 32
};

typedef struct wr_caught {
    int number;
    bool from_process; /* and not from the kernel, which sends the terminal's to a whole process group */
    pid_t sender;
    double time;
} wr_caught;

typedef struct wr_signals {
    bool active;
    int ends[2]; /* poll the first */
    struct sigaction earlier[WR_SIGNAL_LIMIT];
    sigset_t earlier_mask;
} wr_signals;

wattrun_status wr_signals_catch(wr_signals *signals, wattrun_error *err);
/* False if none is waiting. */
bool wr_signals_next(const wr_signals *signals, wr_caught *caught);
/* As nohup leaves SIGHUP. */
bool wr_signals_was_ignored(const wr_signals *signals, int number);
/* Stops this process as Ctrl-Z would have, and returns when it is continued. */
void wr_signals_suspend(void);
void wr_signals_release(wr_signals *signals);

/* A thread that has called the first can be broken out of a blocking call, with EINTR, while signals are caught. */
void wr_signals_allow_nudges(void);
void wr_signals_nudge(pthread_t thread);

/* fork(), with every signal blocked in the child until it calls one of the next two. The child does nothing before
 * `forked_at`: it may have missed a signal to our group that we caught earlier, and has had any that was sent later. */
pid_t wr_signals_fork(double *forked_at);
/* For a child that will exec: the mask and the ignored signals are those that we were started with. */
void wr_signals_restore_for_exec(const wr_signals *signals);
/* For a child that stays: it gets a pipe of its own. Returns 0 or an errno value. */
int wr_signals_catch_in_child(wr_signals *signals);

/* Such as "SIGKILL", or NULL. */
const char *wr_signal_name(int number);

#endif
