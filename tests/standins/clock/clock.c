/* Preloaded, this sets the calendar's clock back by a second for each byte in the file that TEST_CLOCK names. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    const char *path = clock == CLOCK_REALTIME ? getenv("TEST_CLOCK") : NULL;
    struct stat info;

    if (result == 0 && path && stat(path, &info) == 0)
        now->tv_sec -= info.st_size;
    return result;
}
