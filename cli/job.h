/* What `run` and `resume` share. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "choose.h"

extern const cli_option cli_summary_options[], cli_export_options[], cli_rank_options[], cli_cluster_options[];

/* clang-format off */
#define CLI_JOB_SECTIONS \
    {"Summary", cli_summary_options}, \
    {"Dashboards", cli_export_options}, \
    {"Ranks", cli_rank_options}, \
    {"Clusters", cli_cluster_options}, \
    {"Device", cli_device_options}, \
    {"Trials, for --device auto", cli_trial_options}, \
    {"Their cache", cli_cache_options}
/* clang-format on */

/* Resumes `run`, or starts a new one if that is NULL. The operands from `first_override` on are overrides. */
int cli_run_job(const cli_arguments *arguments, const char *run, size_t first_override);

#endif
