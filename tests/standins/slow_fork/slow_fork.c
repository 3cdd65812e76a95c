/* Preloaded, this lets a child run well ahead of its parent, as a busy scheduler may. */
#include <pthread.h>
#include <time.h>

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
}

__attribute__((constructor)) static void install(void)
{
    pthread_atfork(NULL, nap, NULL);
}
