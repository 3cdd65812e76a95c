/* The runs that a command's operands name. */
#ifndef CLI_RUNS_H
#define CLI_RUNS_H

#include "command.h"

typedef struct cli_runs {
    char **folders;
    size_t count;
} cli_runs;

/* With no operand, finds the latest run. Gives the exit status, after printing what was wrong. Free them either way. */
int cli_find_runs(const cli_arguments *arguments, cli_runs *runs);
void cli_runs_free(cli_runs *runs);

/* What --output says, with - as /dev/stdout. */
const char *cli_output_path(const cli_arguments *arguments, const char *fallback);
/* Prints a line on stdout: as it is into a pipe, and with control characters hidden on a terminal. */
int cli_print_path(const char *path);

/* Prints those of a summary's warnings that are about the record itself, and so about what was made from it. */
void cli_warn_of_record(const wattrun_value *warnings);

#endif
