#ifndef WR_BASE_CLOCK_H
#define WR_BASE_CLOCK_H

#include <pthread.h>
#include <stdbool.h>

/* Seconds on a clock that never steps and that all processes of a host share. A double keeps it to 8 ns for a year. */
double wr_monotonic_seconds(void);
double wr_unix_seconds(void);
double wr_thread_cpu_seconds(void);
double wr_process_cpu_seconds(void);
void wr_sleep_until(double monotonic_seconds);

/* Condition variables that wait on the monotonic clock. Both return 0 or an errno value. */
int wr_cond_init(pthread_cond_t *cond);
int wr_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, double monotonic_seconds);

/* Starts a thread with every signal blocked, so that it never takes one meant for the program. */
int wr_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
