/* A run's own messages go to the caller, and in a recorded run to the attempt's wattrun.log too. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "process/launcher.h"
#include "record/attempt.h"
#include "record/secrets.h"
#include "run/state.h"

/* In the order of their numbers, which are multiples of WATTRUN_LOG_DEBUG. */
static const char *const LEVELS[] = {"DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"};

static int file_level(void)
{
    const char *wanted = wr_variable("FILE_LOG_LEVEL");

    for (int i = 0; wanted && i < (int)WR_COUNT(LEVELS); i++) {
        if (strcasecmp(wanted, LEVELS[i]) == 0)
            return WATTRUN_LOG_DEBUG * (i + 1);
    }
    return WATTRUN_LOG_DEBUG;
}

/* In one write, since the job and other tasks append too. A disk that fails is the journal's to report. */
static void flush(wr_run *run)
{
    if (!run->log_path || run->unlogged.length == 0)
        return;
    int fd = open(run->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd >= 0) {
        wr_write_all(fd, run->unlogged.data, run->unlogged.length);
        close(fd);
    }
    wr_buffer_free(&run->unlogged);
}

void wr_run_log_to_file(wr_run *run, wattrun_log_level level, const char *message)
{
    time_t now = (time_t)wr_unix_seconds();
    char stamp[32];
    struct tm utc;

    if (level == WATTRUN_LOG_PROGRESS || (int)level < file_level() || !gmtime_r(&now, &utc))
        return;
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", &utc);
    wattrun_value *masked = wr_mask_text(message);
    if (masked)
        wr_buffer_printf(&run->unlogged, "%s %s %s\n", stamp, LEVELS[level / WATTRUN_LOG_DEBUG - 1], masked->text);
    wattrun_value_free(masked);
    flush(run);
}

void wr_run_log(void *context, wattrun_log_level level, const char *message)
{
    wr_run *run = context;

    wr_run_log_to_file(run, level, message);
    if (run->options.log)
        run->options.log(run->options.log_context, level, message);
}

void wr_run_open_log(wr_run *run)
{
    char *folder = run->folder ? wr_attempt_folder(run->folder, run->attempt) : NULL;

    wr_run_close_log(run);
    run->log_path = folder ? wr_format("%s/wattrun.log", folder) : NULL;
    free(folder);
    flush(run);
}

void wr_run_close_log(wr_run *run)
{
    free(run->log_path);
    run->log_path = NULL;
}
