#include <stdint.h>

#include "job.h"

static int run(const cli_arguments *arguments)
{
    return cli_run_job(arguments, NULL, 0);
}

static const cli_option record_options[] = {
    {"name", CLI_TEXT, "NAME", "Record the run, as one of this experiment"},
    CLI_ROOT_OPTION,
    {"config-name", CLI_TEXT, "NAME", "Compose this Hydra recipe for the job, and record the run"},
    {"config-dir", CLI_FOLDER, "DIR", "Where the recipes are (default: the working folder)"},
    {NULL},
};

static const cli_section sections[] = {
    {"Record and recipe", record_options},
    CLI_JOB_SECTIONS,
    {NULL},
};

const cli_command cli_run_command = {
    .name = "run",
    .summary = "Run a job and say what it cost",
    .usage = "[OPTION...] [OVERRIDE...] -- COMMAND...",
    .description =
        "Runs COMMAND, then prints its energy, time and use of the machine on stderr, and exits as it did. "
        "The word 'run' may be left out.\n"
        "With --name or a recipe the run is recorded in a folder of its own, and can be resumed. The job gets "
        "WATTRUN_RUN_DIR, WATTRUN_CONFIG, WATTRUN_DEVICE and WATTRUN_ATTEMPT. In its arguments {wattrun.run_dir}, "
        "{wattrun.config}, {wattrun.config_dir}, {wattrun.device} and {wattrun.cfg.KEY} are filled in.\n"
        "Under srun, mpirun or torchrun --no-python, let every task run wattrun: they share one record.",
    .sections = sections,
    .examples = "wattrun -- python train.py\n"
                "wattrun --carbon-intensity 380 --price 0.25 --json cost.json -- python train.py\n"
                "wattrun --config-dir conf --config-name digits --nproc 2 lr=0.01 -- python train.py\n"
                "srun wattrun --name baseline -- python train.py --out {wattrun.run_dir}\n",
    .operand = "override",
    .most_operands = SIZE_MAX,
    .job = CLI_REQUIRED_JOB,
    .exits_as_job = true,
    .run = run,
};
