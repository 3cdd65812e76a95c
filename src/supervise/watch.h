/* What a supervisor does about each signal, event and deadline of a running job, and how it judges the end. */
#ifndef WR_SUPERVISE_WATCH_H
#define WR_SUPERVISE_WATCH_H

#include "process/output.h"
#include "supervise/job.h"
#include "supervise/pulse.h"

typedef struct wr_watch {
    const wr_job *job;
    wr_signals *signals;
    wr_family family;
    wr_output *output; /* NULL if it is inherited */
    wr_account account;
    wr_pulse pulse;
    wr_ending *ending;

    double began_at;
    size_t running;
    double kill_at; /* infinite until the job is being ended */
    bool is_ending, is_stopped, wants_suspend, has_warned_of_log, minds_config;
    double stop_signal_at, continued_at;
    size_t failed_child;
    double failed_at; /* 0 if nothing has */
} wr_watch;

bool wr_is_stop_signal(const wr_signals *signals, int number);

/* Handles all that has happened, and gives the next deadline. */
double wr_watch_step(wr_watch *watch);
/* Sets the ending's outcome, once no rank is left. */
void wr_watch_judge(wr_watch *watch);

#endif
