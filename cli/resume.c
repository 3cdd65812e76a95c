#include <stdint.h>

#include "job.h"

static int resume(const cli_arguments *arguments)
{
    return cli_run_job(arguments, arguments->operands[0], 1);
}

static const cli_option record_options[] = {
    CLI_ROOT_OPTION,
    {NULL},
};

static const cli_section sections[] = {
    {"Record", record_options},
    CLI_JOB_SECTIONS,
    {NULL},
};

const cli_command cli_resume_command = {
    .name = "resume",
    .summary = "Continue a run with its saved config, folder and command",
    .usage = "RUN [OPTION...] [OVERRIDE...] [-- COMMAND...]",
    .description =
        "RUN is a run's folder, or an experiment's name for its latest run. The job starts again in the same working "
        "folder, with the config as it was saved and its `resume` key set. New overrides apply on top. Energy and time "
        "add up over the attempts.\n"
        "Options that are not given are the last attempt's. A folder that Hydra or super-gradients wrote needs its "
        "COMMAND.",
    .sections = sections,
    .examples = "wattrun resume baseline\n"
                "wattrun resume baseline epochs=200 --nproc 4\n"
                "wattrun resume outputs/2025-03-01/10-15-00 -- python train.py {wattrun.config}\n",
    .operand = "run",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .job = CLI_OPTIONAL_JOB,
    .exits_as_job = true,
    .run = resume,
};
