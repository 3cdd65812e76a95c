#ifndef WR_PROCESS_CAPTURE_H
#define WR_PROCESS_CAPTURE_H

#include <stdbool.h>
#include <stddef.h>

/* Runs a helper such as git, and gives the start of what it prints. False if it could not start or took too long. */
bool wr_capture(const char *const *command, double timeout_seconds, char *text, size_t size);

#endif
