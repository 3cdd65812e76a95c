#include "base/clock.h"

#include <math.h>
#include <signal.h>
#include <time.h>

static double seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static struct timespec to_timespec(double seconds)
{
    double whole;
    double fraction = modf(fmin(fmax(seconds, 0), 1e12), &whole);

    return (struct timespec){(time_t)whole, (long)(fraction * 1e9)};
}

double wr_monotonic_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double wr_unix_seconds(void)
{
    return seconds_on(CLOCK_REALTIME);
}

double wr_thread_cpu_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

double wr_process_cpu_seconds(void)
{
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

void wr_sleep_until(double monotonic_seconds)
{
    for (double left; (left = monotonic_seconds - wr_monotonic_seconds()) > 0;) {
        struct timespec pause = to_timespec(left);

        nanosleep(&pause, NULL);
    }
}

#ifdef __APPLE__

int wr_cond_init(pthread_cond_t *cond)
{
    return pthread_cond_init(cond, NULL);
}

int wr_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, double monotonic_seconds)
{
    struct timespec left = to_timespec(fmin(monotonic_seconds - wr_monotonic_seconds(), 86400));

    return pthread_cond_timedwait_relative_np(cond, mutex, &left);
}

#else

int wr_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    int failure = pthread_condattr_init(&attributes);

    if (failure)
        return failure;
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    failure = pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
    return failure;
}

int wr_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, double monotonic_seconds)
{
    struct timespec deadline = to_timespec(monotonic_seconds);

    return pthread_cond_timedwait(cond, mutex, &deadline);
}

#endif

int wr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return failure;
}
