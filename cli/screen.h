/* Taking over the terminal. It is given back on leaving, on Ctrl-Z, and on any signal that ends the program. */
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include "command.h"

typedef enum cli_event {
    CLI_TIME_IS_UP,
    CLI_REDRAW,
    CLI_QUIT,
} cli_event;

/* Whether stdout is a terminal that can move its cursor. */
bool cli_has_screen(void);
/* The terminal is taken when something is first shown. */
void cli_screen_enter(void);
/* Replaces what is shown. False if the terminal has gone. */
bool cli_screen_show(const char *text);
/* Until a time on CLOCK_MONOTONIC. Off the screen it only waits. */
cli_event cli_screen_wait(double deadline);
/* Does nothing unless something is being shown. */
void cli_screen_leave(void);

double cli_now(void);

#endif
