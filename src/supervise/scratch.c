#include "supervise/scratch.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "process/marks.h"

static wattrun_status make_folder(char **folder, wattrun_error *err)
{
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    int failure = 0;

    for (size_t i = 0; i < WR_COUNT(parents); i++) {
        /* The job may change its working folder. */
        if (!parents[i] || parents[i][0] != '/')
            continue;
        *folder = wr_format("%s/wattrun-XXXXXX", parents[i]);
        if (!*folder)
            return wr_fail_memory(err);
        if (mkdtemp(*folder))
            return WATTRUN_OK;
        failure = failure ? failure : errno;
        free(*folder);
        *folder = NULL;
    }
    return wr_fail_errno(err, failure, "cannot make a temporary folder in TMPDIR, /tmp or /dev/shm");
}

wattrun_status wr_scratch_open(wr_scratch *scratch, wattrun_error *err)
{
    static const char *const names[] = {"marks", ("marks" WR_MARKS_DROPPED), "config.yaml"};

    WR_TRY(make_folder(&scratch->paths[WR_SCRATCH_FOLDER], err));
    for (size_t i = 0; i < WR_COUNT(names); i++) {
        scratch->paths[i] = wr_format("%s/%s", scratch->paths[WR_SCRATCH_FOLDER], names[i]);
        if (!scratch->paths[i]) {
            wr_scratch_close(scratch);
            return wr_fail_memory(err);
        }
    }
    return WATTRUN_OK;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void wr_remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void wr_scratch_close(wr_scratch *scratch)
{
    if (scratch->paths[WR_SCRATCH_FOLDER])
        wr_remove_tree(scratch->paths[WR_SCRATCH_FOLDER]);
    for (size_t i = 0; i < WR_SCRATCH_ENTRIES; i++)
        free(scratch->paths[i]);
    *scratch = (wr_scratch){0};
}
