#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sources/rapl/rapl.h"

int wr_perf_open(uint32_t type, uint64_t config, int cpu, int *fd)
{
    /* The power PMU refuses a sample period and every exclude_ flag. */
    struct perf_event_attr attributes = {.type = type, .size = sizeof attributes, .config = config};

    *fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return *fd < 0 ? errno : 0;
}
