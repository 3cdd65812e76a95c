/* Finding a run again when Slurm has requeued its job, or torchrun has restarted it. One job may make many runs, so
 * each leaves two notes of its folder: under its whole command, and under its name alone. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <wattrun/record.h>

#include "base/hash.h"
#include "base/text.h"
#include "process/launcher.h"
#include "record/attempt.h"
#include "record/secrets.h"
#include "run/state.h"
#include "value/json.h"

/* Leaves the path empty if the launcher will never start us again. */
static wattrun_status note_path(const wr_run *run, bool with_command, char path[PATH_MAX], wattrun_error *err)
{
    const wattrun_run_options *options = &run->options;
    wr_buffer id = {0};

    wr_restart_id(&run->task.launcher, &id);
    path[0] = '\0';
    if (id.length == 0)
        return wr_buffer_check(&id, err);
    wattrun_value *given = wr_list();
    wr_list_add(given, wr_string(options->name));
    wr_list_add(given, wr_string(options->config_name));
    wr_list_add(given, wr_string(options->run_id));
    wr_list_add(given,
                wr_mask_words(options->overrides,
                              with_command ? wr_word_count(options->overrides) - run->chosen_override_count : 0));
    wr_list_add(given, wr_mask_words(options->command, with_command ? SIZE_MAX : 0));
    wr_json_write(&id, given, 0);
    wattrun_value_free(given);
    snprintf(path, PATH_MAX, "%s/" WR_LAUNCHES "/job-%016" PRIx64, run->root, wr_hash(id.data, id.length));
    wattrun_status status = wr_buffer_check(&id, err);
    wr_buffer_free(&id);
    return status;
}

static wattrun_status read_note(const wr_run *run, bool with_command, char **folder, wattrun_error *err)
{
    wr_buffer text = {0};
    char path[PATH_MAX];

    WR_TRY(note_path(run, with_command, path, err));
    if (wr_file_read(path, PATH_MAX, &text, NULL) == WATTRUN_OK && wr_buffer_text(&text)[0] == '/' &&
        wr_is_folder(text.data))
        return wr_buffer_take(&text, folder, err);
    wr_buffer_free(&text);
    return WATTRUN_OK;
}

/* It is unfinished, and no other command has taken it up since the job came back. */
static bool was_cut_off(const wr_run *run, const char *folder)
{
    wattrun_value *summary;

    if (wattrun_read_summary(folder, &summary, NULL) != WATTRUN_OK)
        return false;
    const wattrun_value *attempts = wattrun_value_get(summary, "attempts");
    const wattrun_value *facts =
        wattrun_value_get(wattrun_value_at(attempts, wattrun_value_count(attempts) - 1), "facts");
    bool cut_off = strcmp(wr_get_string(summary, "status", ""), "succeeded") != 0 &&
                   wr_get_number(facts, "launcher_restarts") < wr_launcher_restarts(&run->task.launcher);
    wattrun_value_free(summary);
    return cut_off;
}

wattrun_status wr_requeue_find(const wr_run *run, char **folder, wattrun_error *err)
{
    *folder = NULL;
    if (!run->name || wr_launcher_restarts(&run->task.launcher) == 0)
        return WATTRUN_OK;
    WR_TRY(read_note(run, true, folder, err));
    if (*folder)
        return WATTRUN_OK;
    /* A script may give other arguments the second time, such as --resume. */
    WR_TRY(read_note(run, false, folder, err));
    if (*folder && !was_cut_off(run, *folder)) {
        free(*folder);
        *folder = NULL;
    }
    return WATTRUN_OK;
}

wattrun_status wr_requeue_facts(const wr_run *run, wattrun_value **facts, wattrun_error *err)
{
    char *folder;
    int count, found;

    *facts = NULL;
    WR_TRY(wr_requeue_find(run, &folder, err));
    if (!folder)
        return WATTRUN_OK;
    wattrun_status status = wr_attempt_count(folder, &count, err);
    if (status == WATTRUN_OK)
        status = wr_saved_facts(folder, count, facts, &found, err);
    free(folder);
    return status;
}

wattrun_status wr_requeue_note(const wr_run *run, wattrun_error *err)
{
    char path[PATH_MAX], folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/" WR_LAUNCHES, run->root);
    for (int with_command = 0; with_command < 2; with_command++) {
        WR_TRY(note_path(run, with_command, path, err));
        if (!path[0])
            return WATTRUN_OK;
        WR_TRY(wr_make_folders(folder, err));
        WR_TRY(wr_file_replace(path, run->folder, strlen(run->folder), 0666, err));
    }
    return WATTRUN_OK;
}
