#include "recipe/hydra_configs.h"

#include <stddef.h>

/* The keys and values are Hydra's, since recipes override and read them. Its help texts are left empty. */
#define UNSET "'\?\?\?'" /* spelt so as not to be a trigraph */
#define FORMAT(pattern) "version: 1\nformatters: {simple: {format: '" pattern "'}}\n"
#define FULL_FORMAT FORMAT("[%(asctime)s][%(name)s][%(levelname)s] - %(message)s")
#define CONSOLE "console: {class: logging.StreamHandler, formatter: simple, stream: 'ext://sys.stdout'}"
#define KEEP_LOGGERS "disable_existing_loggers: false"
#define LOGGING_DISABLED "version: 1\nroot: {level: ERROR}\ndisable_existing_loggers: true"
#define LOGGING_NONE "version: 1\nroot: null\n" KEEP_LOGGERS

const wr_hydra_config wr_hydra_configs[] = {
    {"hydra/config",
     "defaults: [output: default, launcher: basic, sweeper: basic, help: default, hydra_help: default,\n"
     "  hydra_logging: default, job_logging: default, callbacks: null, env: default]\n"
     "mode: null\n"
     "searchpath: []\n"
     "run: {dir: " UNSET "}\n"
     "sweep: {dir: " UNSET ", subdir: " UNSET "}\n"
     "hydra_logging: ???\n"
     "job_logging: ???\n"
     "sweeper: ???\n"
     "launcher: ???\n"
     "callbacks: {}\n"
     "help: {app_name: " UNSET ", header: " UNSET ", footer: " UNSET ", template: " UNSET "}\n"
     "hydra_help: {hydra_help: " UNSET ", template: " UNSET "}\n"
     "output_subdir: .hydra\n"
     "overrides: {hydra: [], task: []}\n"
     "job:\n"
     "  name: ???\n"
     "  chdir: null\n"
     "  override_dirname: ???\n"
     "  id: ???\n"
     "  num: ???\n"
     "  config_name: ???\n"
     "  env_set: {}\n"
     "  env_copy: []\n"
     "  config: {override_dirname: {kv_sep: '=', item_sep: ',', exclude_keys: []}}\n"
     "runtime:\n"
     "  version: ???\n"
     "  version_base: ???\n"
     "  cwd: ???\n"
     "  config_sources: ???\n"
     "  output_dir: ???\n"
     "  choices: {}\n"
     "verbose: false",
     true},
    {"hydra/launcher/basic", "_target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher", true},
    {"hydra/sweeper/basic",
     "_target_: hydra._internal.core_plugins.basic_sweeper.BasicSweeper\nmax_batch_size: null\nparams: null", true},
    {"hydra/output/default", "# @package hydra\n"
                             "run:\n  dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}\n"
                             "sweep:\n  dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}\n  subdir: ${hydra.job.num}"},
    {"hydra/env/default", ""},
    {"hydra/help/default", "app_name: ${hydra.job.name}\nheader: ''\nfooter: ''\ntemplate: ''"},
    {"hydra/hydra_help/default", "template: ''"},
    {"hydra/hydra_logging/default",
     FORMAT("[%(asctime)s][HYDRA] %(message)s") "handlers: {" CONSOLE "}\n"
                                                "root: {level: INFO, handlers: [console]}\n"
                                                "loggers: {logging_example: {level: DEBUG}}\n" KEEP_LOGGERS},
    {"hydra/hydra_logging/hydra_debug",
     FULL_FORMAT "handlers: {file: {class: logging.FileHandler, mode: w, formatter: simple,\n"
                 "  filename: 'hydra-${hydra.job.name}.log', delay: true}}\n"
                 "root: {level: ERROR, handlers: [file]}\n"
                 "loggers: {hydra: {level: DEBUG}}\n" KEEP_LOGGERS},
    {"hydra/hydra_logging/disabled", LOGGING_DISABLED},
    {"hydra/hydra_logging/none", LOGGING_NONE},
    {"hydra/job_logging/default",
     FULL_FORMAT "handlers: {" CONSOLE ", file: {class: logging.FileHandler, formatter: simple,\n"
                 "  filename: '${hydra.runtime.output_dir}/${hydra.job.name}.log'}}\n"
                 "root: {level: INFO, handlers: [console, file]}\n" KEEP_LOGGERS},
    {"hydra/job_logging/stdout",
     FORMAT("%(message)s") "handlers: {" CONSOLE "}\nroot: {level: INFO, handlers: [console]}\n" KEEP_LOGGERS},
    {"hydra/job_logging/disabled", LOGGING_DISABLED},
    {"hydra/job_logging/none", LOGGING_NONE},
    /* Popular templates select this plugin, and it only colours a log that we do not keep. */
    {"hydra/hydra_logging/colorlog", "defaults: [default]", .is_plugin = true},
    {"hydra/job_logging/colorlog", "defaults: [default]", .is_plugin = true},
    {NULL},
};
