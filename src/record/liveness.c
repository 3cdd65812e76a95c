#include "record/liveness.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "system/host.h"

enum {
    BOOT_ID_SIZE = 64
};

static const double LOCK_PATIENCE_SECONDS = 0.25;
/* NFS holds writes back for 30 s, and its readers cache a file's age for up to 60 s. */
static const double LONGEST_SILENCE_SECONDS = 120;

static wr_lock_state try_lock(int fd, int kind)
{
    if (flock(fd, kind | LOCK_NB) == 0)
        return WR_LOCK_FREE;
    return errno == EWOULDBLOCK ? WR_LOCK_HELD : WR_LOCK_UNSUPPORTED;
}

wr_lock_state wr_lock_take(int fd)
{
    double deadline = wr_monotonic_seconds() + LOCK_PATIENCE_SECONDS;
    wr_lock_state state;

    while ((state = try_lock(fd, LOCK_EX)) == WR_LOCK_HELD && wr_monotonic_seconds() < deadline)
        wr_sleep_until(wr_monotonic_seconds() + 0.005);
    return state;
}

wr_lock_state wr_lock_probe(int fd)
{
    wr_lock_state state = try_lock(fd, LOCK_SH);

    if (state == WR_LOCK_FREE)
        flock(fd, LOCK_UN);
    return state;
}

void wr_writer_identify(wattrun_value *first_line)
{
    char boot_id[BOOT_ID_SIZE];

    wr_host_boot_id(boot_id, sizeof boot_id);
    wr_map_set(first_line, "boot_id", wr_string(*boot_id ? boot_id : NULL));
}

bool wr_writer_is_live(int fd, const wattrun_value *first_line)
{
    wr_lock_state state = wr_lock_probe(fd);
    char boot_id[BOOT_ID_SIZE];
    struct stat info;

    if (state == WR_LOCK_HELD)
        return true;
    /* Some cluster file systems keep each host's locks to itself, so a free lock proves nothing of another host. */
    wr_host_boot_id(boot_id, sizeof boot_id);
    if (state == WR_LOCK_FREE && strcmp(wr_get_string(first_line, "boot_id", boot_id), boot_id) == 0)
        return false;
    double patience = fmax(LONGEST_SILENCE_SECONDS, 3 * wr_get_number(first_line, "interval_seconds"));
    return fstat(fd, &info) == 0 && fabs(wr_unix_seconds() - (double)info.st_mtime) < patience;
}
