#include "supervise/ranks.h"

#include <limits.h>
#include <string.h>

#include "base/number.h"
#include "process/launcher.h"
#include "process/marks.h"

static const char *const PLACE_PREFIXES[] = {
    "RANK=",
    "WORLD_SIZE=",
    "LOCAL_RANK=",
    "LOCAL_WORLD_SIZE=",
    "NODE_RANK=",
    "GROUP_RANK=",
    "GROUP_WORLD_SIZE=",
    "ROLE_RANK=",
    "ROLE_WORLD_SIZE=",
    "ROLE_NAME=",
    "MASTER_ADDR=",
    "MASTER_PORT=",
    "TORCHELASTIC_",
    "OMPI_COMM_WORLD_",
    "MV2_COMM_WORLD_",
    "PMI_",
    "PMIX_",
    "MPI_LOCAL",
    "JSM_NAMESPACE_",
    "SLURM_PROCID=",
    "SLURM_LOCALID=",
    "SLURM_NODEID=",
    "SLURM_NTASKS",
    "SLURM_STEP",
    NULL,
};

static void set_if_known(wr_environment *environment, const char *name, int number)
{
    if (number >= 0)
        wr_environment_set(environment, name, "%d", number);
    else
        wr_environment_unset(environment, name);
}

void wr_set_rank_variables(wr_environment *environment, const wr_placement *place, int index)
{
    set_if_known(environment, "RANK", place->first_rank + index);
    set_if_known(environment, "WORLD_SIZE", place->world_size);
    set_if_known(environment, "LOCAL_RANK", place->first_local_rank < 0 ? -1 : place->first_local_rank + index);
    set_if_known(environment, "LOCAL_WORLD_SIZE", place->local_world_size);
    set_if_known(environment, "GROUP_RANK", place->node_rank);
    set_if_known(environment, "GROUP_WORLD_SIZE", place->node_count);
    set_if_known(environment, "ROLE_RANK", place->first_rank + index);
    set_if_known(environment, "ROLE_WORLD_SIZE", place->world_size);
    wr_environment_set(environment, "ROLE_NAME", "default");
    if (place->address[0])
        wr_environment_set(environment, "MASTER_ADDR", "%s", place->address);
    set_if_known(environment, "MASTER_PORT", place->port);
    /* Lightning takes its ranks from these variables only if this one is set. */
    wr_environment_set(environment, "TORCHELASTIC_RUN_ID", WR_RUN_ID_PREFIX "%s", place->id);
    set_if_known(environment, "TORCHELASTIC_RESTART_COUNT", place->restart_count);
    set_if_known(environment, "TORCHELASTIC_MAX_RESTARTS", place->max_restarts);
    /* Rank 0 hosts the store. With this set, every rank would wait for an agent to. */
    wr_environment_unset(environment, "TORCHELASTIC_USE_AGENT_STORE");
    wr_environment_unset(environment, "TORCHELASTIC_ERROR_FILE");
}

void wr_unset_rank_variables(wr_environment *environment)
{
    for (const char *const *prefix = PLACE_PREFIXES; *prefix; prefix++)
        wr_environment_unset_starting(environment, *prefix);
}

/* A prefix that ends in = is a whole name. */
static bool has_prefix(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        size_t length = strcspn(*prefixes, "=");

        if (strncmp(name, *prefixes, length) == 0 && (!(*prefixes)[length] || !name[length]))
            return true;
    }
    return false;
}

bool wr_variable_tells_place(const char *name)
{
    return has_prefix(name, PLACE_PREFIXES);
}

bool wr_variable_differs_by_rank(const char *name)
{
    return has_prefix(name, (const char *const[]){"RANK=", "LOCAL_RANK=", "ROLE_RANK=", NULL});
}

void wr_set_rank_defaults(wr_environment *environment, int local_world_size)
{
    wr_environment_default(environment, "PYTHONUNBUFFERED", "1");
    wr_environment_default(environment, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    if (local_world_size > 1)
        wr_environment_default(environment, "OMP_NUM_THREADS", "1");
}

int wr_depth(void)
{
    const char *text = wr_variable(WR_DEPTH_VARIABLE);
    uint64_t depth;

    return text && wr_parse_u64(text, &depth) && depth < INT_MAX ? (int)depth : 0;
}

void wr_set_supervisor_variables(wr_environment *environment, const char *marks_path)
{
    if (marks_path)
        wr_environment_set(environment, WR_MARKS_VARIABLE, "%s", marks_path);
    else
        wr_environment_unset(environment, WR_MARKS_VARIABLE);
    wr_environment_set(environment, WR_DEPTH_VARIABLE, "%d", wr_depth() + 1);
}
