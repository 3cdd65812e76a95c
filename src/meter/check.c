/* Each source is watched by a thread of its own, so that a slow or hung driver spoils only its own figures. */
#include "meter/check.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "meter/discovery.h"
#include "meter/watch.h"

static const double DEFAULT_SECONDS = 5;
static const double PAUSE_SECONDS = 0.001;
static const double GAUGE_INTERVAL_SECONDS = 0.1;
static const double HUNG_AFTER_SECONDS = 2;

/* Owns its source. If the driver hangs, the thread is left to release this. */
typedef struct watcher {
    wr_open_source opened;
    double start, seconds;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t finished;
    bool done, abandoned;
    size_t count;
    wr_watch watches[];
} watcher;

static void watcher_free(watcher *job)
{
    pthread_cond_destroy(&job->finished);
    pthread_mutex_destroy(&job->lock);
    free(job);
}

static void read_once(watcher *job, wr_watch *watch, unsigned wanted, double earlier_seconds)
{
    wr_reading reading;

    wr_reading_blank(&reading);
    double start = wr_monotonic_seconds();
    job->opened.source->read(job->opened.state, watch->sensor.slot, wanted, &reading);
    double end = wr_monotonic_seconds();
    pthread_mutex_lock(&job->lock);
    wr_watch_observe(watch, wanted, &reading, (start + end) / 2 - job->start, end - start + earlier_seconds);
    pthread_mutex_unlock(&job->lock);
}

static void read_round(watcher *job, bool with_gauges)
{
    double refresh_seconds = 0;

    if (job->opened.source->refresh) {
        double start = wr_monotonic_seconds();

        job->opened.source->refresh(job->opened.state);
        refresh_seconds = wr_monotonic_seconds() - start;
    }
    for (wr_watch *watch = job->watches; watch < job->watches + job->count; watch++) {
        if (watch->sensor.has_power)
            read_once(job, watch, WR_READ_POWER, refresh_seconds);
        if (watch->sensor.counter_method)
            read_once(job, watch, WR_READ_COUNTER, refresh_seconds);
        if (watch->sensor.has_gauges && with_gauges)
            read_once(job, watch, WR_READ_GAUGES, 0);
    }
}

static void *run_watcher(void *argument)
{
    watcher *job = argument;
    double gauges_due = 0;

    for (bool is_last = false; !is_last;) {
        double now = wr_monotonic_seconds();

        is_last = now >= job->start + job->seconds;
        read_round(job, now >= gauges_due);
        gauges_due = now >= gauges_due ? now + GAUGE_INTERVAL_SECONDS : gauges_due;
        wr_sleep_until(wr_monotonic_seconds() + PAUSE_SECONDS);
    }
    if (job->opened.state)
        job->opened.source->close(job->opened.state);

    pthread_mutex_lock(&job->lock);
    job->done = true;
    bool abandoned = job->abandoned;
    pthread_cond_signal(&job->finished);
    pthread_mutex_unlock(&job->lock);
    if (abandoned)
        watcher_free(job);
    return NULL;
}

static wattrun_status start_watcher(wr_discovery *discovery, size_t source, double seconds, watcher **out,
                                    wattrun_error *err)
{
    watcher *job = calloc(1, sizeof *job + discovery->count * sizeof(wr_watch));

    if (!job)
        return wr_fail_memory(err);
    job->opened = discovery->sources[source];
    job->start = wr_monotonic_seconds();
    job->seconds = seconds;
    for (size_t i = 0; i < discovery->count; i++) {
        if (discovery->found[i].source == source)
            wr_watch_init(&job->watches[job->count++], &discovery->found[i].sensor);
    }
    pthread_mutex_init(&job->lock, NULL);
    wr_cond_init(&job->finished);
    int failure = wr_thread_start(&job->thread, run_watcher, job);
    if (failure) {
        watcher_free(job);
        return wr_fail_errno(err, failure, "cannot start a thread");
    }
    discovery->sources[source].state = NULL;
    *out = job;
    return WATTRUN_OK;
}

/* `found` is the first of the watcher's sensors. Gives the one after its last. */
static const wr_found *finish_watcher(watcher *job, const wr_found *found, wattrun_value *devices)
{
    double deadline = job->start + job->seconds + HUNG_AFTER_SECONDS;
    pthread_t thread = job->thread;

    pthread_mutex_lock(&job->lock);
    while (!job->done && wr_monotonic_seconds() < deadline)
        wr_cond_wait_until(&job->finished, &job->lock, deadline);
    bool done = job->done;
    for (size_t i = 0; i < job->count; i++, found++) {
        job->watches[i].hung = !done;
        wr_list_add(devices, wr_watch_to_value(&job->watches[i], found->counted, job->seconds));
    }
    job->abandoned = !done;
    pthread_mutex_unlock(&job->lock);
    if (done) {
        pthread_join(thread, NULL);
        watcher_free(job);
    } else {
        pthread_detach(thread);
    }
    return found;
}

static wattrun_status watch_all(wr_discovery *discovery, double seconds, wattrun_value *devices, wattrun_error *err)
{
    watcher *jobs[WR_MOST_SOURCES] = {NULL};
    const wr_found *found = discovery->found;
    wattrun_status status = WATTRUN_OK;

    for (size_t i = 0; i < discovery->source_count && status == WATTRUN_OK; i++)
        status = start_watcher(discovery, i, seconds, &jobs[i], err);
    for (size_t i = 0; i < WR_MOST_SOURCES && jobs[i]; i++)
        found = finish_watcher(jobs[i], found, devices);
    return status;
}

/* Without the host's name, since this is meant to be pasted in public. */
static wattrun_value *describe_system(void)
{
    struct utsname system;

    if (uname(&system) != 0)
        return wr_null();
    char *text = wr_format("%s %s %s", system.sysname, system.release, system.machine);
    wattrun_value *value = text ? wr_string(text) : NULL;
    free(text);
    return value;
}

static wattrun_value *answer_with(const wr_discovery *discovery, double seconds, wattrun_value *devices)
{
    wattrun_value *answer = wr_map();
    wattrun_value *warnings = wr_value_copy(discovery->warnings);

    for (size_t i = 0; i < wattrun_value_count(discovery->hidden); i++)
        wr_list_add(warnings, wr_value_copy(wattrun_value_at(discovery->hidden, i)));
    wr_map_set(answer, "version", wr_string(wattrun_version()));
    wr_map_set(answer, "system", describe_system());
    wr_map_set(answer, "duration_seconds", wr_float(discovery->count > 0 ? seconds : 0));
    wr_map_set(answer, "devices", devices);
    wr_map_set(answer, "warnings", warnings);
    return answer;
}

wattrun_status wr_check_sources(const wr_source *const *sources, const wattrun_meter_options *options, double seconds,
                                wattrun_value **out, wattrun_error *err)
{
    wattrun_meter_options ours;
    wr_discovery discovery;

    if (!out)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "the place for the answer is NULL");
    *out = NULL;
    WR_TRY(wr_options_read(&ours, sizeof ours, options, err));
    seconds = seconds == 0 ? DEFAULT_SECONDS : seconds;
    if (!(seconds >= 0.1 && seconds <= 600))
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "a check takes from 0.1 to 600 seconds, not %g", seconds);

    wattrun_value *devices = wr_list();
    wattrun_status status = wr_discovery_open(&discovery, sources, NULL, &ours, err);
    if (status == WATTRUN_OK && discovery.count > 0)
        status = watch_all(&discovery, seconds, devices, err);
    if (status == WATTRUN_OK)
        status = wr_value_finish(answer_with(&discovery, seconds, devices), out, err);
    else
        wattrun_value_free(devices);
    wr_discovery_close(&discovery);
    return status;
}

wattrun_status wattrun_check_devices(const wattrun_meter_options *options, double seconds, wattrun_value **out,
                                     wattrun_error *err)
{
    return wr_check_sources(wr_sources, options, seconds, out, err);
}
