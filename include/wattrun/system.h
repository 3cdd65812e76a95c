/* This host's processors, memory, disks and network. */
#ifndef WATTRUN_SYSTEM_H
#define WATTRUN_SYSTEM_H

#include <wattrun/base.h>

WATTRUN_BEGIN_DECLS

/* Keeps the kernel's files open between readings. For one thread at a time. */
typedef struct wattrun_system wattrun_system;

/* A rate or a share is the difference between two readings. Totals never fall, even when a device goes away. */
typedef struct wattrun_system_reading {
    size_t size; /* set by the caller */
    double monotonic_seconds;
    double cpu_count;
    double cpu_total_seconds;  /* summed over all CPUs */
    double cpu_busy_seconds;   /* all but idle time and waiting for a disk */
    double cpu_stolen_seconds; /* the part of that which a hypervisor gave to others */
    double memory_total_bytes, memory_available_bytes;
    double disk_read_bytes, disk_write_bytes;          /* whole disks: no partition, RAID set or mapped device */
    double network_sent_bytes, network_received_bytes; /* no loopback, bridge or bond */
} wattrun_system_reading;

WATTRUN_API wattrun_status wattrun_system_open(wattrun_system **out, wattrun_error *err);
/* What cannot be read is NaN, and is no failure. */
WATTRUN_API wattrun_status wattrun_system_read(wattrun_system *system, wattrun_system_reading *reading,
                                               wattrun_error *err);
WATTRUN_API void wattrun_system_close(wattrun_system *system);

/* How full the volume that holds `path` is, as df counts it. */
WATTRUN_API wattrun_status wattrun_disk_usage(const char *path, double *used_pct, wattrun_error *err);

WATTRUN_END_DECLS
#endif
