/* Choosing a device, or any other way to run a job, by trials. docs/choosing.md has the rule and the answer's fields.
 */
#ifndef WATTRUN_CHOOSE_H
#define WATTRUN_CHOOSE_H

#include <wattrun/recipe.h>

WATTRUN_BEGIN_DECLS

enum {
    WATTRUN_NO_WARMUP = -1
};

typedef struct wattrun_choose_options {
    size_t size;
    const char *const *command;     /* the benchmark */
    const char *const *environment; /* NAME=VALUE, for every trial. Not part of the cache's key */
    /* Each is "NAME [env:VAR=VALUE | OVERRIDE]...". The first is the incumbent. Default: cpu and gpu. */
    const char *const *candidates;
    const wattrun_recipe_options *recipe;   /* NULL for none */
    const char *const *benchmark_overrides; /* for trials only, after the recipe's own and the candidate's */
    int nproc;                              /* ranks in each trial; 0 for a lone process */

    const char *objective; /* time (the default), energy or edp */
    double min_gain;       /* at least 1; 1.2 by default */
    const char *unit;      /* of work, to compare by; by default the first that the benchmark's spans count */
    bool allow_estimate;   /* for a CPU that has no sensor */
    double watts_per_cpu;  /* for that estimate */

    int warmup;             /* trials of each candidate that are discarded; 1 by default */
    int repeats;            /* the least that are kept; 3 by default */
    int max_repeats;        /* 15 by default, or `repeats` if that is more */
    double budget_seconds;  /* after which no further round is added; 600 by default */
    double timeout_seconds; /* for one trial; 600 by default */

    bool force;                     /* benchmark again, and replace what is cached */
    bool no_cache;                  /* neither read nor write it */
    const char *cache_folder;       /* by default wattrun/choices under XDG_CACHE_HOME */
    const char *const *key_files;   /* whose contents join the key */
    const char *const *ignore_keys; /* config keys to leave out of it */
    const char *const *keep_keys;   /* config keys to put back */
    const wattrun_value *key;       /* if not NULL, stands in the key for the command and the working folder */

    wattrun_log_fn log; /* each trial is announced at WATTRUN_LOG_PROGRESS */
    void *log_context;
} wattrun_choose_options;

/* Handles signals while trials run, as a run does. WATTRUN_ERROR_JOB if the incumbent fails; UNSUPPORTED if the
 * objective needs energy that is not measured; INTERRUPTED after a signal to end. */
WATTRUN_API wattrun_status wattrun_choose(const wattrun_choose_options *options, wattrun_value **answer,
                                          wattrun_error *err);

/* {name, environment, overrides}: what makes a job that candidate. For "cpu" the variables hide every vendor's GPUs. */
WATTRUN_API wattrun_status wattrun_candidate_describe(const char *candidate, wattrun_value **out, wattrun_error *err);

/* {folder, entries}, oldest first. */
WATTRUN_API wattrun_status wattrun_choice_cache_list(wattrun_value **out, wattrun_error *err);
/* {folder, removed}. */
WATTRUN_API wattrun_status wattrun_choice_cache_clear(wattrun_value **out, wattrun_error *err);

WATTRUN_END_DECLS
#endif
