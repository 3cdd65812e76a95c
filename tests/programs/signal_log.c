/* signal_log [LAST]: a job that prints "ready", then the number of each signal that it gets, until that is LAST. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const int logged[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    long last = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    sigset_t set;
    int number;

    sigemptyset(&set);
    for (size_t i = 0; i < sizeof logged / sizeof *logged; i++)
        sigaddset(&set, logged[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    do {
        sigwait(&set, &number);
        dprintf(STDOUT_FILENO, "got %d\n", number);
    } while (number != last);
    /* LeakSanitizer's check at exit hangs if SIGCONT comes during it. */
    _exit(0);
}
