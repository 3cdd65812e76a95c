#include "process/launcher.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "process/slurm.h"

/* Slurm numbers its batch, extern and interactive steps from here up. */
static const uint64_t FIRST_SPECIAL_STEP = 0xFFFFFFF0;

typedef struct dialect {
    const char *launcher;
    const char *rank, *world_size, *local_rank, *local_world_size, *node_rank, *node_count;
} dialect;

/* Innermost first. */
static const dialect DIALECTS[] = {
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE"},
    {"openmpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"mvapich", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"pmi", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE"},
    {"slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_NODEID", "SLURM_STEP_NUM_NODES"},
};

const char *wr_variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;

    return value && *value ? value : NULL;
}

static const char *variable_or(const char *name, const char *fallback)
{
    return wr_variable(name) ? wr_variable(name) : fallback;
}

bool wr_is_launcher(const wattrun_ranks *ranks, const char *name)
{
    return ranks->launcher && strcmp(ranks->launcher, name) == 0;
}

/* Tasks that srun starts from inside an srun --pty shell inherit its variable, but they read a pipe and not a terminal.
 */
static bool in_pty_shell(void)
{
    struct stat input;
    char path[64];
    uint64_t task;

    if (!wr_variable("SLURM_PTY_PORT"))
        return false;
    if (!wr_parse_u64(variable_or("SLURM_TASK_PID", ""), &task))
        return true;
    wr_snprintf(path, sizeof path, "/proc/%" PRIu64 "/fd/0", task);
    return task != (uint64_t)getpid() && (stat(path, &input) != 0 || S_ISCHR(input.st_mode));
}

/* A batch script or an srun --pty shell looks like rank 0 of the whole allocation, and would wait for peers that never
 * come. */
static bool in_slurm_task(void)
{
    uint64_t step;

    return wr_parse_u64(variable_or("SLURM_STEP_ID", ""), &step) && step < FIRST_SPECIAL_STEP && !in_pty_shell();
}

static bool is_spoken(const dialect *words)
{
    if (strcmp(words->launcher, "slurm") == 0)
        return in_slurm_task() && wr_variable(words->rank);
    /* srun --mpi=pmi2 sets PMI's rank, but only Slurm's own variables give the local one. */
    if (strcmp(words->launcher, "pmi") == 0 && in_slurm_task() && !wr_variable(words->local_rank))
        return false;
    return wr_variable(words->rank) && wr_variable(words->world_size);
}

/* Leaves the number as it is if the variable is unset. */
static wattrun_status read_number(const char *name, int least, int *number, wattrun_error *err)
{
    const char *text = wr_variable(name);
    int64_t value;

    if (!text)
        return WATTRUN_OK;
    if (!wr_parse_i64(text, &value) || value < least || value > INT_MAX)
        return wr_fail(err, WATTRUN_ERROR_INVALID, "%s must be a whole number of at least %d, not '%s'", name, least,
                       text);
    *number = (int)value;
    return WATTRUN_OK;
}

static wattrun_status read_dialect(const dialect *words, wattrun_ranks *ranks, wattrun_error *err)
{
    *ranks = (wattrun_ranks){ranks->size, words->launcher, -1, -1, -1, -1, -1, -1};
    if (wr_is_launcher(ranks, "slurm"))
        WR_TRY(read_number("SLURM_NTASKS", 1, &ranks->world_size, err));
    WR_TRY(read_number(words->rank, 0, &ranks->rank, err));
    WR_TRY(read_number(words->world_size, 1, &ranks->world_size, err));
    WR_TRY(read_number(words->local_rank, -1, &ranks->local_rank, err));
    WR_TRY(read_number(words->local_world_size, 1, &ranks->local_world_size, err));
    WR_TRY(read_number(words->node_rank, 0, &ranks->node_rank, err));
    WR_TRY(read_number(words->node_count, 1, &ranks->node_count, err));
    if (ranks->world_size > 0 && ranks->rank >= ranks->world_size)
        return wr_fail(err, WATTRUN_ERROR_INVALID, "%s is %d, but the job has only %d ranks", words->rank, ranks->rank,
                       ranks->world_size);
    /* Slurm places tasks unevenly, so the local size is never found by division. */
    if (wr_is_launcher(ranks, "slurm"))
        ranks->local_world_size = wr_slurm_count_at(variable_or("SLURM_STEP_TASKS_PER_NODE", ""), ranks->node_rank);
    if (ranks->world_size == 1 || (ranks->world_size > 0 && ranks->local_world_size == ranks->world_size)) {
        ranks->local_rank = ranks->local_rank < 0 ? ranks->rank : ranks->local_rank;
        ranks->local_world_size = ranks->world_size;
        ranks->node_rank = 0;
        ranks->node_count = 1;
    }
    if (wr_is_launcher(ranks, "torchrun") &&
        wr_text_starts_with(variable_or("TORCHELASTIC_RUN_ID", ""), WR_RUN_ID_PREFIX))
        ranks->launcher = "wattrun";
    return WATTRUN_OK;
}

wattrun_status wattrun_ranks_read(wattrun_ranks *ranks, wattrun_error *err)
{
    if (!ranks || ranks->size < sizeof ranks->size)
        return wr_fail(err, WATTRUN_ERROR_ARGUMENT, "reading the ranks takes a struct with its size set");
    wattrun_ranks ours = {ranks->size, NULL, 0, 1, 0, 1, 0, 1};

    for (size_t i = 0; i < WR_COUNT(DIALECTS) && !ours.launcher; i++) {
        if (is_spoken(&DIALECTS[i]))
            WR_TRY(read_dialect(&DIALECTS[i], &ours, err));
    }
    memcpy(ranks, &ours, ours.size < sizeof ours ? ours.size : sizeof ours);
    return WATTRUN_OK;
}

bool wr_launcher_speaks_torch(const wattrun_ranks *ranks)
{
    return wr_is_launcher(ranks, "torchrun") || wr_is_launcher(ranks, "wattrun");
}

static void add_variables(wr_buffer *id, const char *const *names)
{
    for (; *names; names++)
        wr_buffer_printf(id, "%s\n", variable_or(*names, ""));
}

/* On one host torchrun keeps attempt_N/RANK/error.json in a random folder, which lasts across restarts. Across hosts it
 * has no unique id unless the user gives one. */
static void add_torchrun_id(const wattrun_ranks *ranks, wr_buffer *id)
{
    const char *path = variable_or("TORCHELASTIC_ERROR_FILE", "");
    size_t length = strlen(path);

    for (int slashes = 0; length > 0 && slashes < 3;)
        slashes += path[--length] == '/';
    add_variables(id, (const char *const[]){"TORCHELASTIC_RUN_ID", NULL});
    if (ranks->node_count == 1)
        wr_buffer_add(id, path, length);
}

void wr_launch_id(const wattrun_ranks *ranks, wr_buffer *id)
{
    add_variables(id, (const char *const[]){"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "LSB_JOBID",
                                            "PBS_JOBID", NULL});
    if (wr_is_launcher(ranks, "slurm"))
        add_variables(id, (const char *const[]){"SLURM_STEP_ID", NULL});
    if (wr_is_launcher(ranks, "openmpi"))
        add_variables(id, (const char *const[]){"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports", NULL});
    if (wr_launcher_speaks_torch(ranks)) {
        add_variables(id, (const char *const[]){"MASTER_PORT", "TORCHELASTIC_RESTART_COUNT", NULL});
        add_torchrun_id(ranks, id);
    }
}

void wr_restart_id(const wattrun_ranks *ranks, wr_buffer *id)
{
    if (wr_variable("SLURM_JOB_ID"))
        add_variables(id, (const char *const[]){"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", NULL});
    else if (wr_launcher_speaks_torch(ranks))
        add_torchrun_id(ranks, id);
}

static int count_in(const char *name)
{
    uint64_t number;

    return wr_parse_u64(variable_or(name, ""), &number) && number < INT_MAX / 2 ? (int)number : 0;
}

int wr_launcher_restarts(const wattrun_ranks *ranks)
{
    return (wr_variable("SLURM_JOB_ID") ? count_in("SLURM_RESTART_COUNT") : 0) +
           (wr_launcher_speaks_torch(ranks) ? count_in("TORCHELASTIC_RESTART_COUNT") : 0);
}

/* The socket is bound on every address, as torch's store will be, but never listens. */
wattrun_status wattrun_find_port(int *port, wattrun_error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    bool found = fd >= 0 && bind(fd, (struct sockaddr *)&address, length) == 0 &&
                 getsockname(fd, (struct sockaddr *)&address, &length) == 0;
    int failure = errno;

    if (fd >= 0)
        close(fd);
    *port = found ? ntohs(address.sin_port) : 0;
    return found ? WATTRUN_OK : wr_fail_errno(err, failure, "cannot find a free port");
}
