#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/kernel_file.h"
#include "base/number.h"
#include "system/host.h"

/* Version 1 writes "no limit" as a number near 2^63. */
static const double NO_MEMORY_LIMIT_BYTES = 0x1p60;

static double read_number(const char *folder, const char *name)
{
    uint64_t number;

    return wr_kernel_read_u64(folder, name, &number) == 0 && number > 0 ? (double)number : NAN;
}

static double memory_v1(const char *folder)
{
    double bytes = read_number(folder, "memory.limit_in_bytes");

    return bytes < NO_MEMORY_LIMIT_BYTES ? bytes : NAN;
}

static double memory_v2(const char *folder)
{
    return read_number(folder, "memory.max");
}

static double cpus_v1(const char *folder)
{
    double quota_us = read_number(folder, "cpu.cfs_quota_us");

    return isnan(quota_us) ? NAN : quota_us / read_number(folder, "cpu.cfs_period_us");
}

static double cpus_v2(const char *folder)
{
    char text[64];
    const char *cursor = text;
    uint64_t quota_us, period_us;

    if (wr_kernel_read_text(folder, "cpu.max", text, sizeof text) != 0 || !wr_scan_u64(&cursor, &quota_us) ||
        !wr_scan_u64(&cursor, &period_us) || period_us == 0)
        return NAN;
    return (double)quota_us / (double)period_us;
}

/* Every ancestor's limit binds. The walk also serves a container that is told its path on the host, but has its own
 * group mounted at the top. */
static double tightest(const char *groups, const char *controller, double (*limit_of)(const char *folder))
{
    char path[PATH_MAX], folder[PATH_MAX];
    double least = INFINITY;

    if (!wr_procfs_cgroup(groups, controller, path, sizeof path))
        return least;
    if (strcmp(path, "/") == 0 || strstr(path, "/../"))
        path[0] = '\0';
    for (;;) {
        snprintf(folder, sizeof folder, "%s/fs/cgroup/%s%s", wr_sysfs_root(), controller, path);
        least = fmin(least, limit_of(folder));
        char *slash = strrchr(path, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

static double allowed_cpus(void)
{
    cpu_set_t sets[8];

    if (sched_getaffinity(0, sizeof sets, sets) == 0)
        return CPU_COUNT_S(sizeof sets, sets);
    return (double)sysconf(_SC_NPROCESSORS_ONLN);
}

wr_limits wr_host_limits(void)
{
    char groups[8192];

    wr_kernel_read_text(wr_procfs_root(), "self/cgroup", groups, sizeof groups);
    return (wr_limits){
        .cpus = fmin(allowed_cpus(), fmin(tightest(groups, "cpu", cpus_v1), tightest(groups, "", cpus_v2))),
        .memory_bytes = fmin(tightest(groups, "memory", memory_v1), tightest(groups, "", memory_v2)),
    };
}
