/* Which task of its launch this process is, and which ranks that makes its own. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/text.h"
#include "process/launcher.h"
#include "process/slurm.h"
#include "run/state.h"

#define LOOPBACK "127.0.0.1"

enum {
    TORCH_PORT = 29500,
    /* Ports that tasks work out for themselves lie below those that the kernel hands out. */
    FIRST_DERIVED_PORT = 15000,
    DERIVED_PORTS = 14000,
};

static bool is_by_hand(const wr_run *run)
{
    return run->options.nnodes > 1 && run->options.nnodes != run->task.launcher.world_size;
}

static bool is_under(const wr_run *run, const char *launcher)
{
    return wr_is_launcher(&run->task.launcher, launcher);
}

static wattrun_status check_launch(const wr_run *run, wattrun_error *err)
{
    const wattrun_run_options *options = &run->options;
    const wattrun_ranks *launcher = &run->task.launcher;

    if (launcher->world_size < 0)
        return wr_fail(err, WATTRUN_ERROR_INVALID, "%s gives this task a rank, but not the number of tasks",
                       launcher->launcher);
    if (options->nproc == 0 && (options->nnodes > 1 || options->node_rank > 0))
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "--nnodes and --node-rank need --nproc");
    if (options->node_rank > 0 && options->node_rank >= options->nnodes)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "--node-rank counts from 0, so %d needs --nnodes of at least %d",
                       options->node_rank, options->node_rank + 1);
    if (is_by_hand(run) && launcher->world_size > 1)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "--nnodes is %d, but %s started %d tasks. Start one on each node.",
                       options->nnodes, launcher->launcher, launcher->world_size);
    if (is_by_hand(run) && !wr_run_given_address(run))
        return wr_fail(
            err, WATTRUN_ERROR_ARGUMENT,
            "--nnodes needs --master-addr, the address of node 0. To run on this host alone, give --nnodes 1.");
    if (options->nproc != 0 && launcher->world_size > 1 && wr_launcher_speaks_torch(launcher) &&
        wr_variable("TORCHELASTIC_RUN_ID"))
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "%s has started the ranks already, so leave out --nproc",
                       launcher->launcher);
    if (options->max_restarts > 0 && (is_by_hand(run) || launcher->world_size > 1))
        return wr_fail(
            err, WATTRUN_ERROR_ARGUMENT,
            "--max-restarts works on one host, with no other launcher. On a cluster, have the scheduler requeue "
            "the job.");
    return WATTRUN_OK;
}

/* Open MPI gives no node number. Ranks that fill the nodes evenly and in order tell it. */
static void infer_nodes(wr_task *task)
{
    if (task->node_rank >= 0 || task->local_count <= 0 || task->local_number < 0 ||
        task->count % task->local_count != 0 || (task->number - task->local_number) % task->local_count != 0)
        return;
    task->node_rank = task->number / task->local_count;
    task->node_count = task->count / task->local_count;
}

static wattrun_status make_key(wr_run *run, wattrun_error *err)
{
    wr_task *task = &run->task;
    wr_buffer id = {0};

    wr_launch_id(&task->launcher, &id);
    wr_buffer_printf(&id, "%d %d %d %s", wr_depth(), task->count, run->options.master_port,
                     run->options.run_id ? run->options.run_id : "");
    if (task->count == 1)
        wr_buffer_printf(&id, "%d %f", (int)getpid(), wr_unix_seconds());
    snprintf(task->key, sizeof task->key, "%016" PRIx64, wr_hash(wr_buffer_text(&id), id.length));
    task->key_is_unique = !is_by_hand(run) && (is_under(run, "slurm") || is_under(run, "openmpi"));
    wattrun_status status = wr_buffer_check(&id, err);
    wr_buffer_free(&id);
    return status;
}

wattrun_status wr_run_find_task(wr_run *run, wattrun_error *err)
{
    wr_task *task = &run->task;
    wattrun_ranks from = task->launcher;

    WR_TRY(check_launch(run, err));
    if (is_by_hand(run))
        *task = (wr_task){from, run->options.node_rank, run->options.nnodes, 0,
                          -1,   run->options.node_rank, run->options.nnodes};
    else
        *task = (wr_task){from,           from.rank,      from.world_size, from.local_rank, from.local_world_size,
                          from.node_rank, from.node_count};
    if (wr_variable("WATTRUN_HOST"))
        wr_text_copy(task->host, sizeof task->host, wr_variable("WATTRUN_HOST"));
    else if (gethostname(task->host, sizeof task->host - 1) != 0)
        wr_text_copy(task->host, sizeof task->host, "localhost");
    return make_key(run, err);
}

bool wr_run_gives_ranks(const wr_run *run)
{
    return run->options.nproc != 0 || (run->task.launcher.launcher && !wr_launcher_speaks_torch(&run->task.launcher));
}

static int times(int number, int factor)
{
    return number < 0 ? -1 : number * factor;
}

wattrun_status wr_run_place_ranks(wr_run *run, wattrun_error *err)
{
    wr_task task = run->task;
    int each = run->options.nproc == WATTRUN_NPROC_GPU ? (int)run->gpus.count
               : run->options.nproc > 0                ? run->options.nproc
                                                       : 1;

    if (each == 0)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT,
                       "--nproc gpu finds no GPU that the job may use. 'wattrun devices' says why.");
    if (task.count > INT_MAX / each || task.local_count > task.count || task.local_number >= task.count)
        return wr_fail(err, WATTRUN_ERROR_LIMIT, "%s's variables give more ranks than can be", task.launcher.launcher);
    if (run->options.nproc != 0 && task.local_count < 0) {
        task.local_number = 0;
        task.local_count = 1;
    }
    infer_nodes(&task);
    run->place = (wr_placement){
        .rank_count = each,
        .first_rank = task.number * each,
        .world_size = task.count * each,
        .first_local_rank = times(task.local_number, each),
        .local_world_size = times(task.local_count, each),
        .node_rank = task.node_rank,
        .node_count = task.node_count,
        .max_restarts = run->options.max_restarts,
    };
    wr_text_copy(run->place.id, sizeof run->place.id, task.key);
    return WATTRUN_OK;
}

/* A lone launch takes no notice of these variables, which may be left from another job. */
static const char *launch_variable(const wr_run *run, const char *name)
{
    return run->task.count > 1 || run->options.nnodes > 1 || run->options.nproc == 0 ? wr_variable(name) : NULL;
}

const char *wr_run_given_address(const wr_run *run)
{
    return run->options.master_addr ? run->options.master_addr : launch_variable(run, "MASTER_ADDR");
}

static void choose_address(wr_run *run, bool can_publish)
{
    const char *nodes = wr_variable(is_under(run, "slurm") ? "SLURM_STEP_NODELIST" : "SLURM_JOB_NODELIST");
    wr_placement *place = &run->place;

    if (wr_run_given_address(run))
        wr_text_copy(place->address, sizeof place->address, wr_run_given_address(run));
    else if (run->task.node_count == 1)
        wr_text_copy(place->address, sizeof place->address, LOOPBACK);
    else if (can_publish)
        gethostname(place->address, sizeof place->address - 1);
    else if (nodes)
        wr_slurm_first_address(nodes, place->address, sizeof place->address);
}

wattrun_status wr_run_choose_master(wr_run *run, bool can_publish, wattrun_error *err)
{
    const char *variable = launch_variable(run, "MASTER_PORT");
    uint64_t port = (uint64_t)run->options.master_port;

    if (!wr_run_gives_ranks(run))
        return WATTRUN_OK;
    if (port == 0 && variable && (!wr_parse_u64(variable, &port) || port > UINT16_MAX))
        return wr_fail(err, WATTRUN_ERROR_INVALID, "MASTER_PORT must be a number up to 65535, not '%s'", variable);
    if (port == 0 && is_by_hand(run))
        port = TORCH_PORT;
    if (port == 0 && run->task.count > 1 && !can_publish)
        port = FIRST_DERIVED_PORT + strtoull(run->task.key, NULL, 16) % DERIVED_PORTS;
    choose_address(run, can_publish);
    run->place.port = (int)port;
    return port == 0 ? wattrun_find_port(&run->place.port, err) : WATTRUN_OK;
}
