#include <errno.h>

#include "sources/rapl/rapl.h"

/* macOS has no perf. Only a copy of a Linux machine's sysfs leads here. */
int wr_perf_open(uint32_t type, uint64_t config, int cpu, int *fd)
{
    (void)type, (void)config, (void)cpu;
    *fd = -1;
    return ENOSYS;
}
