/* Takes in what children write, to log it and keep its last lines, and passes it on as it would have gone: a child
 * writes to a terminal if we do. Threads do the copying, so a reader that stops holds up the job and not its
 * supervisor. */
#ifndef WR_PROCESS_OUTPUT_H
#define WR_PROCESS_OUTPUT_H

#include "base/buffer.h"

typedef struct wr_output wr_output;

/* `log_paths` is NULL, or has a file for each child. A log that cannot be written is no failure: see
 * wr_output_log_failure(). */
wattrun_status wr_output_open(size_t children, bool passes_on, const char *const *log_paths, wr_output **out,
                              wattrun_error *err);
/* What a child should have as STDOUT_FILENO or STDERR_FILENO. */
int wr_output_child_end(const wr_output *output, size_t child, int stream);
/* Call once the children hold their ends. Returns 0 or an errno value. */
int wr_output_start(wr_output *output);
void wr_output_follow_resize(wr_output *output);

/* The present time while output is waiting for our own reader; 0 before any. */
double wr_output_last_seen(const wr_output *output);
/* The errno value of the first write to a log that failed, or 0. */
int wr_output_log_failure(const wr_output *output);

/* Copies what is left. False if the time ran out first, or `wake_fd` became readable. */
bool wr_output_drain(wr_output *output, int wake_fd, int milliseconds);
/* Gives up on our own reader: what is left goes to the logs alone. Signals must be caught. */
void wr_output_cut_off(wr_output *output);
/* Waits until all is copied, and ends the threads. */
void wr_output_finish(wr_output *output);
/* After that: adds a stream's last lines that are not blank, each as a terminal would have left it, with no final
 * newline. Where both streams go to one place, each has the lines of both. */
void wr_output_last_lines(const wr_output *output, size_t child, int stream, size_t count, wr_buffer *lines);
void wr_output_close(wr_output *output);

#endif
