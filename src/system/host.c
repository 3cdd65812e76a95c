#include "system/host.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/buffer.h"
#include "base/clock.h"

struct wattrun_system {
    wr_host *host;
    wr_traffic_sum disks, interfaces;
};

static wr_traffic_device *find_device(wr_traffic_sum *sum, const char *name)
{
    for (size_t tried = 0; tried < sum->count; tried++) {
        size_t at = (sum->expected + tried) % sum->count;

        if (strcmp(sum->devices[at].last.name, name) == 0) {
            sum->expected = at + 1;
            return &sum->devices[at];
        }
    }
    return NULL;
}

static double growth(uint64_t earlier, uint64_t now)
{
    return (double)(now >= earlier ? now - earlier : now);
}

void wr_traffic_add(wr_traffic_sum *sum, const wr_traffic *device, bool (*counts)(const wr_traffic_sum *, const char *))
{
    wr_traffic_device *known = find_device(sum, device->name);

    if (!known) {
        if (!wr_array_reserve(&sum->devices, &sum->capacity, sum->count + 1, sizeof *sum->devices)) {
            sum->failed = true;
            return;
        }
        /* One that comes later may bring old totals with it, as an interface does from another namespace. */
        wr_traffic_device added = {.counted = counts(sum, device->name)};
        if (sum->started)
            added.last = *device;
        known = &sum->devices[sum->count++];
        *known = added;
    }
    if (known->counted) {
        sum->in_bytes += growth(known->last.in_bytes, device->in_bytes);
        sum->out_bytes += growth(known->last.out_bytes, device->out_bytes);
    }
    known->last = *device;
    known->present = true;
}

void wr_traffic_finish(wr_traffic_sum *sum, double *in_bytes, double *out_bytes)
{
    size_t kept = 0;

    for (size_t i = 0; i < sum->count; i++) {
        if (sum->devices[i].present) {
            sum->devices[kept] = sum->devices[i];
            sum->devices[kept++].present = false;
        }
    }
    sum->count = kept;
    sum->started |= kept > 0;
    if (sum->started) {
        *in_bytes = sum->in_bytes;
        *out_bytes = sum->out_bytes;
    }
}

wattrun_status wattrun_system_open(wattrun_system **out, wattrun_error *err)
{
    wattrun_system *system = calloc(1, sizeof *system);

    *out = NULL;
    if (!system || !(system->host = wr_host_open())) {
        free(system);
        return wr_fail_memory(err);
    }
    *out = system;
    return WATTRUN_OK;
}

wattrun_status wattrun_system_read(wattrun_system *system, wattrun_system_reading *reading, wattrun_error *err)
{
    if (!system || !reading || reading->size < sizeof reading->size)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT,
                       "reading the system takes a handle and a reading with its size set");
    wattrun_system_reading ours = {
        reading->size, wr_monotonic_seconds(), NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    bool complete = wr_host_read(system->host, &system->disks, &system->interfaces, &ours) && !system->disks.failed &&
                    !system->interfaces.failed;

    system->disks.failed = system->interfaces.failed = false;
    memcpy(reading, &ours, ours.size < sizeof ours ? ours.size : sizeof ours);
    return complete ? WATTRUN_OK : wr_fail_memory(err);
}

void wattrun_system_close(wattrun_system *system)
{
    if (!system)
        return;
    wr_host_close(system->host);
    free(system->disks.devices);
    free(system->interfaces.devices);
    free(system);
}

wattrun_status wattrun_disk_usage(const char *path, double *used_pct, wattrun_error *err)
{
    struct statvfs volume;

    *used_pct = NAN;
    if (!path)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "disk usage takes a path");
    if (statvfs(path, &volume) != 0)
        return wr_fail_errno(err, errno, "cannot read the disk usage of %s", path);
    /* Blocks that are kept for root are neither used nor available. */
    double used = (double)volume.f_blocks - (double)volume.f_bfree;
    if (used + (double)volume.f_bavail > 0)
        *used_pct = 100 * used / (used + (double)volume.f_bavail);
    return WATTRUN_OK;
}
