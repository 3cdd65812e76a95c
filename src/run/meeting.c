/* How the tasks of a launch agree on a run, through the shared checkpoint root. The first makes a folder under the
 * launch's key and leaves a notice in it. Each other task takes the oldest notice that is still good and that no task
 * of its number has taken, so a key may be used again: by a script that runs wattrun twice, or a launcher that has no
 * ids. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "record/attempt.h"
#include "record/journal_read.h"
#include "run/state.h"
#include "value/documents.h"

#define NOTICE "notice.json"
#define TAKEN "task-"

static const double CLOCK_SKEW_SECONDS = 60;
static const double FIRST_PAUSE_SECONDS = 0.002, LONGEST_PAUSE_SECONDS = 0.5;

enum {
    LARGEST_NOTICE = 1 << 20
};

static void key_folder(const wr_run *run, const char *top, char path[PATH_MAX])
{
    char given[PATH_MAX];

    snprintf(given, sizeof given, "%s\n%s", run->options.name ? run->options.name : "",
             run->options.config_name ? run->options.config_name : "");
    snprintf(path, PATH_MAX, "%s/%s-%016" PRIx64, top, run->task.key, wr_hash(given, strlen(given)));
}

static wattrun_value *notice_of(const wr_run *run, const char *failure)
{
    wattrun_value *notice = wr_map();

    wr_map_set(notice, "failure", wr_string(failure));
    wr_map_set(notice, "folder", wr_string(run->folder));
    wr_set_count(notice, "attempt", run->attempt);
    wr_set_number(notice, "now_unix_seconds", run->now_unix_seconds);
    wr_map_set(notice, "given_address", wr_string(wr_run_given_address(run)));
    wr_map_set(notice, "address", wr_string(run->place.address));
    wr_set_count(notice, "port", run->place.port);
    wr_set_count(notice, "rank_count", run->place.rank_count);
    wr_set_number(notice, "expiry_unix_seconds",
                  wr_unix_seconds() + run->options.join_timeout_seconds + CLOCK_SKEW_SECONDS);
    return notice;
}

wattrun_status wr_meeting_publish(wr_run *run, const char *top, const char *failure, wattrun_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX], *text = NULL;
    wattrun_value *notice;

    /* With a key that may come again, it would turn away the next launch's tasks too. */
    if (failure && !run->task.key_is_unique)
        return WATTRUN_OK;
    key_folder(run, top, path);
    snprintf(folder, sizeof folder, "%s/%020.0f-%d", path, wr_unix_seconds() * 1e6, (int)getpid());
    snprintf(path, sizeof path, "%s/" NOTICE, folder);
    /* Twice, since a launch that is just ending removes the folder above once it is empty. */
    if (wr_make_folders(folder, NULL) != WATTRUN_OK)
        WR_TRY(wr_make_folders(folder, err));
    WR_TRY(wr_value_finish(notice_of(run, failure), &notice, err));
    wattrun_status status = wattrun_value_to_json(notice, WATTRUN_JSON_PRETTY, &text, err);
    if (status == WATTRUN_OK)
        status = wr_file_replace(path, text, strlen(text), 0666, err);
    if (status == WATTRUN_OK && !(run->meeting = strdup(folder)))
        status = wr_fail_memory(err);
    wattrun_value_free(notice);
    free(text);
    return status;
}

/* NULL if it has not begun. */
static wattrun_value *first_journal(const wattrun_value *notice)
{
    wattrun_value *journal = NULL;
    wr_names paths = {0};

    wr_list_journals(wr_get_string(notice, "folder", "/"),
                     (int)wattrun_value_int(wattrun_value_get(notice, "attempt"), 0), &paths, NULL);
    for (size_t i = 0; i < paths.count && !journal; i++) {
        if (wr_text_starts_with(strrchr(paths.items[i], '/') + 1, WR_JOURNAL_PREFIX "0-"))
            wr_journal_read(paths.items[i], 0, &journal, NULL);
    }
    wr_names_free(&paths);
    return journal;
}

static bool is_for_another_master(const wr_run *run, const wattrun_value *notice)
{
    const char *ours = wr_run_given_address(run), *theirs = wr_get_string(notice, "given_address", NULL);

    /* The first node may know itself as loopback. */
    return ours && theirs && strcmp(ours, theirs) != 0 && strcmp(theirs, "localhost") != 0 &&
           !wr_text_starts_with(theirs, "127.") && strcmp(theirs, "0.0.0.0") != 0;
}

static bool is_good(const wr_run *run, const wattrun_value *notice)
{
    bool is_fresh = wr_unix_seconds() < wr_get_number(notice, "expiry_unix_seconds");

    if (is_for_another_master(run, notice) || (is_fresh && run->task.key_is_unique))
        return is_fresh && run->task.key_is_unique;
    wattrun_value *journal = first_journal(notice);
    /* A short job may be over before its last task has started. One that failed is more likely an earlier try. */
    bool succeeded = strcmp(wr_get_string(wattrun_value_get(journal, "end"), "status", ""), "succeeded") == 0;
    bool good = wr_get_bool(journal, "live") || (is_fresh && (!journal || succeeded));
    wattrun_value_free(journal);
    return good;
}

static wattrun_status accept_notice(wr_run *run, const char *folder, const wattrun_value *notice, wattrun_error *err)
{
    const char *failure = wr_get_string(notice, "failure", NULL), *run_folder = wr_get_string(notice, "folder", "");
    double attempt = wr_get_number(notice, "attempt"), ranks = wr_get_number(notice, "rank_count");

    if (failure)
        return wr_fail(err, WATTRUN_ERROR_JOB, "the first task could not start: %s", failure);
    if (*run_folder != '/' || !(attempt >= 0 && attempt < INT_MAX))
        return wr_fail(err, WATTRUN_ERROR_INVALID, "%s/" NOTICE " names no run", folder);
    if (ranks != run->place.rank_count)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT,
                       "this task would start %d ranks, but the first starts %g. Give each the same --nproc.",
                       run->place.rank_count, ranks);
    free(run->folder);
    run->folder = strdup(run_folder);
    run->meeting = strdup(folder);
    run->attempt = (int)attempt;
    run->now_unix_seconds = wr_get_number(notice, "now_unix_seconds");
    run->place.port = (int)wattrun_value_int(wattrun_value_get(notice, "port"), 0);
    wr_text_copy(run->place.address, sizeof run->place.address,
                 wr_run_given_address(run) ? wr_run_given_address(run) : wr_get_string(notice, "address", ""));
    return run->folder && run->meeting ? WATTRUN_OK : wr_fail_memory(err);
}

/* Leaves run->meeting NULL if the notice is not for this task. */
static wattrun_status try_notice(wr_run *run, const char *folder, wattrun_error *err)
{
    char path[PATH_MAX], taken[PATH_MAX];
    wattrun_status status = WATTRUN_OK;
    wattrun_value *notice;

    snprintf(path, sizeof path, "%s/" NOTICE, folder);
    snprintf(taken, sizeof taken, "%s/" TAKEN "%d", folder, run->task.number);
    if (wr_is_file(taken) || wr_json_read_file(path, LARGEST_NOTICE, &notice, NULL) != WATTRUN_OK)
        return WATTRUN_OK;
    if (is_good(run, notice)) {
        int fd = open(taken, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

        /* A disk that has just filled does not keep us from the run. */
        if (fd >= 0 || (errno != EEXIST && errno != ENOENT))
            status = accept_notice(run, folder, notice, err);
        if (fd >= 0)
            close(fd);
    }
    wattrun_value_free(notice);
    return status;
}

static wattrun_status try_notices(wr_run *run, const char *keyed, wattrun_error *err)
{
    wattrun_status status = WATTRUN_OK;
    char folder[PATH_MAX];
    wr_names names = {0};

    wr_folder_list(keyed, &names, NULL);
    for (size_t i = 0; status == WATTRUN_OK && !run->meeting && i < names.count; i++) {
        snprintf(folder, sizeof folder, "%s/%s", keyed, names.items[i]);
        status = try_notice(run, folder, err);
    }
    wr_names_free(&names);
    return status;
}

wattrun_status wr_meeting_join(wr_run *run, const char *top, wattrun_error *err)
{
    double deadline = wr_monotonic_seconds() + run->options.join_timeout_seconds, pause = FIRST_PAUSE_SECONDS;
    char keyed[PATH_MAX];

    key_folder(run, top, keyed);
    for (;;) {
        WR_TRY(try_notices(run, keyed, err));
        if (run->meeting)
            return WATTRUN_OK;
        /* If we cannot make it, nor can the first task. And NFS would long remember a folder that was absent. */
        if (wr_make_folders(keyed, NULL) != WATTRUN_OK)
            WR_TRY(wr_make_folders(keyed, err));
        if (wr_monotonic_seconds() >= deadline)
            break;
        WR_TRY(wr_run_pause(run, fmin(pause, deadline - wr_monotonic_seconds()), err));
        pause = fmin(pause * 1.5, LONGEST_PAUSE_SECONDS);
    }
    rmdir(keyed);
    return wr_fail(
        err, WATTRUN_ERROR_TIMEOUT,
        "task %d waited %g s for rank 0 to name the run's folder in %s. Every host must see that folder, and "
        "every task be given the same name and recipe. --join-timeout waits longer.%s",
        run->task.number, run->options.join_timeout_seconds, top,
        run->task.key_is_unique ? "" : " If rank 0's job has already failed, start all tasks again.");
}

void wr_meeting_end(const wr_run *run)
{
    char keyed[PATH_MAX];
    wr_names names = {0};
    int taken = 0;

    if (!run->meeting || run->task.number != 0)
        return;
    wr_folder_list(run->meeting, &names, NULL);
    for (size_t i = 0; i < names.count; i++)
        taken += wr_text_starts_with(names.items[i], TAKEN);
    wr_names_free(&names);
    if (taken < run->task.count - 1)
        return;
    wr_remove_tree(run->meeting);
    wr_text_copy(keyed, sizeof keyed, run->meeting);
    *strrchr(keyed, '/') = '\0';
    rmdir(keyed);
}
