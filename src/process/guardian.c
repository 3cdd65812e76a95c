#include "process/guardian.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* One who signals every process in turn, as Slurm does, reaches them all within this time. */
static const double BROADCAST_SECONDS = 0.15;
/* A process that is stuck in a driver may never die. */
static const double SWEEP_SECONDS = 10;
static const int SWEEP_PAUSE_MS = 20;
/* SIGCHLD may not wake us: in the child of a threaded program, ThreadSanitizer holds handlers back for good. */
static const int LONGEST_SLEEP_MS = 250;

typedef struct guardian {
    const wr_guardian_plan *plan;
    wr_brood *brood;
    wr_signals *signals;
    double seen_at[WR_SIGNAL_LIMIT];
} guardian;

static void report(const guardian *self, const wr_event *event)
{
    wr_write_all(self->plan->socket, event, sizeof *event);
}

static void catch_up(guardian *self)
{
    wr_caught caught;
    wr_event event;

    while (wr_signals_next(self->signals, &caught)) {
        if (caught.time >= self->brood->forked_at)
            self->seen_at[caught.number] = caught.time;
        /* The terminal could not send it to a job that was yet to start. */
        else if (!caught.from_process && !self->brood->own_sessions && caught.number != SIGCHLD)
            wr_brood_signal(self->brood, caught.number, false);
    }
    while (wr_brood_next(self->brood, &event))
        report(self, &event);
}

static void kill_if_child(void *context, pid_t pid)
{
    wr_process_info info;

    (void)context;
    if (wr_process_read(pid, &info) && info.parent == getpid()) {
        kill(-pid, SIGKILL);
        kill(pid, SIGKILL);
    }
}

/* Each generation becomes our children as the one before it dies. Until we wait for a child, nobody else can have its
 * id. */
static void sweep(guardian *self)
{
    double deadline = wr_monotonic_seconds() + SWEEP_SECONDS;

    wr_brood_signal(self->brood, SIGKILL, true);
    for (catch_up(self); wr_has_children() && wr_monotonic_seconds() < deadline; catch_up(self)) {
        wr_process_visit_children(getpid(), kill_if_child, NULL);
        poll(&(struct pollfd){self->signals->ends[0], POLLIN, 0}, 1, SWEEP_PAUSE_MS);
    }
}

static bool everyone_had(guardian *self, const wr_order *order)
{
    double *seen_at = &self->seen_at[order->signal_number];

    for (;;) {
        double left = order->caught_at + BROADCAST_SECONDS - wr_monotonic_seconds();

        catch_up(self);
        if (*seen_at > order->caught_at - 1) {
            *seen_at = 0;
            return true;
        }
        if (left <= 0)
            return false;
        poll(&(struct pollfd){self->signals->ends[0], POLLIN, 0}, 1, (int)(left * 1000) + 1);
    }
}

static _Noreturn void outlive_supervisor(guardian *self)
{
    if (self->plan->sweeps)
        sweep(self);
    for (const char *const *path = self->plan->litter; path && *path; path++)
        remove(*path);
    _exit(0);
}

static void obey(guardian *self)
{
    wr_order order;
    ssize_t length = read(self->plan->socket, &order, sizeof order);

    if (length < 0 && errno == EINTR)
        return;
    if (length != sizeof order)
        outlive_supervisor(self);
    if (order.signal_number == SIGKILL) {
        sweep(self);
        _exit(0);
    }
    if (order.caught_at == 0 || !everyone_had(self, &order))
        wr_brood_signal(self->brood, order.signal_number, order.whole_groups);
}

static void close_unless_ours(void *context, int fd)
{
    const guardian *self = context;

    if (fd != self->plan->socket && fd != self->signals->ends[0] && fd != self->signals->ends[1])
        close(fd);
}

static void start_children(guardian *self)
{
    int failure = wr_signals_catch_in_child(self->signals);
    wr_event event = {.kind = WR_EVENT_NOT_STARTED, .code = failure};

    for (size_t i = 0; i < self->brood->count && (i == 0 || event.kind == WR_EVENT_STARTED); i++) {
        if (!failure)
            event = wr_brood_start(self->brood, i, self->signals);
        report(self, &event);
    }
}

_Noreturn void wr_guardian_run(const wr_guardian_plan *plan, wr_brood *brood, wr_signals *signals)
{
    guardian self = {plan, brood, signals};

    /* Out of reach of whatever is sent to the supervisor's group, unless the job is in it too. */
    if (brood->own_sessions)
        setsid();
    wr_process_adopt_orphans(true);
    brood->adopts = true;
    brood->die_with_parent = plan->sweeps;
    start_children(&self);
    /* No lock, pipe or terminal may stay open on our account, and `pkill wattrun` must not take us too. */
    wr_process_visit_descriptors(close_unless_ours, &self);
    wr_process_rename("job-guardian");
    for (catch_up(&self); wr_has_children(); catch_up(&self)) {
        struct pollfd watched[] = {{plan->socket, POLLIN, 0}, {signals->ends[0], POLLIN, 0}};

        if (poll(watched, WR_COUNT(watched), LONGEST_SLEEP_MS) > 0 && watched[0].revents)
            obey(&self);
    }
    _exit(0);
}
