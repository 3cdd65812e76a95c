/* The devices that a run meters, and the one that its job is told to use. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/kernel_file.h"
#include "meter/meter.h"
#include "process/launcher.h"
#include "run/state.h"

typedef struct claiming {
    wr_run *run;
    wattrun_status status;
} claiming;

static bool is_usable_gpu(const wr_sensor *sensor)
{
    bool is_whole =
        sensor->scope == WR_SCOPE_DEVICE || sensor->scope == WR_SCOPE_APU || sensor->scope == WR_SCOPE_MODULE;

    return !sensor->hidden_by && sensor->vendor != WR_VENDOR_CPU_RAPL &&
           (sensor->component == WR_COMPONENT_GPU ? sensor->scope != WR_SCOPE_PART
                                                  : is_whole && sensor->vendor == WR_VENDOR_AMD);
}

static bool claim(void *context, const wr_sensor *sensor, bool counted)
{
    claiming *self = context;
    wr_run *run = self->run;

    /* A framework drives one vendor's GPUs, so the graphics built into a CPU do not add to a card. */
    if (is_usable_gpu(sensor) && (run->gpus.count == 0 || sensor->vendor == run->gpu_vendor)) {
        run->gpu_vendor = sensor->vendor;
        if (wr_names_add(&run->gpus, sensor->name, NULL) != WATTRUN_OK)
            self->status = WATTRUN_ERROR_MEMORY;
    }
    return !run->peers || wr_peers_claim(run->peers, sensor, counted);
}

void wr_run_apply_device(const wr_run *run, wr_environment *environment)
{
    for (size_t i = 0; i < run->device_environment.count; i++)
        wr_environment_apply(environment, run->device_environment.items[i]);
}

static wattrun_status open_meter_as_job_sees_it(claiming *context, wattrun_error *err)
{
    wr_environment environment = wr_environment_copy(NULL);
    wr_meter_hooks hooks = {context, claim};

    wr_run_apply_device(context->run, &environment);
    hooks.environment = (const char *const *)environment.entries;
    wattrun_status status = wr_environment_check(&environment, err);
    if (status == WATTRUN_OK)
        status = wr_meter_open(context->run->options.meter, &hooks, &context->run->meter, err);
    wr_environment_free(&environment);
    return status;
}

wattrun_status wr_run_open_meter(wr_run *run, wattrun_error *err)
{
    const wr_task *task = &run->task;
    claiming context = {run, WATTRUN_OK};
    char key[40];

    snprintf(key, sizeof key, "%s-%016" PRIx64, task->key, wr_hash(task->host, strlen(task->host)));
    if (task->count > 1)
        WR_TRY(wr_peers_join(key, task->number, task->local_count, &run->peers, err));
    WR_TRY(open_meter_as_job_sees_it(&context, err));
    wr_peers_await_arrivals(run->peers);
    return context.status == WATTRUN_OK ? WATTRUN_OK : wr_fail_memory(err);
}

void wr_run_driver_version(const wr_run *run, char *version, size_t size)
{
    const char *file = run->gpu_vendor == WR_VENDOR_AMD ? "module/amdgpu/version" : "module/nvidia/version";

    if (run->gpus.count == 0 || wr_kernel_read_text(wr_sysfs_root(), file, version, size) != 0)
        version[0] = '\0';
}

/* Sets what the job gets as WATTRUN_DEVICE and {wattrun.device}. */
wattrun_status wr_run_decide_device(wr_run *run, wattrun_error *err)
{
    if (run->device && strcmp(run->device, "gpu") == 0 && run->gpus.count == 0)
        return wr_fail(err, WATTRUN_ERROR_NOT_FOUND, "the job is to run on the GPU, but " WR_NO_GPU);
    if (!run->device)
        run->device = wr_variable("WATTRUN_DEVICE");
    if (!run->device)
        run->device = run->gpus.count > 0 ? "gpu" : "cpu";
    return WATTRUN_OK;
}
