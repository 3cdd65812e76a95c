#include "supervise/pulse.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/number.h"

static const double EXCHANGES_PER_TIMEOUT = 4;

static void exchange(wr_pulse *pulse, double own_sign_at, double now)
{
    char text[sizeof pulse->seen] = {0};
    /* Opened afresh, which is when NFS looks for others' changes. */
    int fd = open(pulse->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);

    if (fd < 0)
        return;
    if (pread(fd, text, sizeof text, 0) > 0 && memcmp(text, pulse->seen, sizeof text) != 0) {
        memcpy(pulse->seen, text, sizeof text);
        pulse->alive_at = now;
    }
    if (own_sign_at > pulse->shared_until) {
        pulse->shared_until = own_sign_at;
        wr_snprintf(pulse->seen, sizeof pulse->seen, "%20d %41.9f\n", (int)getpid(), own_sign_at);
        wr_write_all(fd, pulse->seen, sizeof pulse->seen);
    }
    close(fd);
}

double wr_pulse_deadline(wr_pulse *pulse, double own_sign_at, double now)
{
    double period = pulse->timeout_seconds / EXCHANGES_PER_TIMEOUT;

    pulse->alive_at = fmax(pulse->alive_at, own_sign_at);
    if (!pulse->path)
        return pulse->alive_at + pulse->timeout_seconds;
    if (now >= pulse->next_exchange) {
        exchange(pulse, own_sign_at, now);
        pulse->next_exchange = now + period;
    }
    /* Another's sign takes up to two periods to get here. */
    return pulse->alive_at + pulse->timeout_seconds + 2 * period;
}
