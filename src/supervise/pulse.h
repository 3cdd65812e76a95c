/* When a job last showed a sign of life. Most ranks of a healthy job are silent, so its tasks share theirs through a
 * file. Only changes to that file are compared, never two hosts' clocks. */
#ifndef WR_SUPERVISE_PULSE_H
#define WR_SUPERVISE_PULSE_H

/* Fill in the first three. */
typedef struct wr_pulse {
    const char *path; /* NULL for a job of one task */
    double timeout_seconds;
    double alive_at;

    double next_exchange, shared_until;
    char seen[64];
} wr_pulse;

/* Takes the time of this task's own latest sign, and gives the time at which the job will count as stalled. */
double wr_pulse_deadline(wr_pulse *pulse, double own_sign_at, double now);

#endif
