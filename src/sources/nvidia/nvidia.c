#include "sources/nvidia/nvidia.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/kernel_file.h"
#include "base/text.h"
#include "sources/nvidia/card.h"

enum {
    MOST_CARDS = 256
};

typedef struct nvidia_state {
    wr_nvml nvml;
    size_t count;
    wr_nvidia_card cards[];
} nvidia_state;

static bool start_library(wr_nvml *nvml, unsigned *count, wattrun_value *warnings)
{
    char version[64];

    if (!wr_nvml_load(nvml)) {
        if (wr_kernel_read_text(wr_procfs_root(), "driver/nvidia/version", version, sizeof version) == 0)
            wr_warn(warnings, "nvml_unavailable",
                    "The NVIDIA driver is running, but libnvidia-ml.so.1 cannot be loaded. Add its folder to "
                    "LD_LIBRARY_PATH; in a container, set NVIDIA_DRIVER_CAPABILITIES=compute,utility.");
        return false;
    }
    int status = nvml->nvmlInit_v2();
    if (status == WR_NVML_SUCCESS)
        status = WR_NVML_CALL(nvml, nvmlDeviceGetCount_v2, count);
    if (status != WR_NVML_SUCCESS)
        wr_warn(warnings, "nvml_unavailable", "NVIDIA GPUs are not measured: NVML gave error %d (%s). %s", status,
                wr_nvml_describe(nvml, status),
                status == WR_NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "The driver was updated while it was loaded: reboot."
                : status == WR_NVML_ERROR_DRIVER_NOT_LOADED
                    ? "If this host has one, load its driver: sudo modprobe nvidia."
                    : "See whether nvidia-smi works.");
    return status == WR_NVML_SUCCESS;
}

static void identify(nvidia_state *state, unsigned index, wattrun_value *warnings)
{
    const wr_nvml *nvml = &state->nvml;
    wr_nvidia_card *card = &state->cards[state->count];
    wr_nvml_pci pci = {0};
    int status = WR_NVML_CALL(nvml, nvmlDeviceGetHandleByIndex_v2, index, &card->handle);

    if (status != WR_NVML_SUCCESS) {
        /* A scheduler bars the cards of other jobs, and CUDA does not number those either. */
        if (status != WR_NVML_ERROR_NO_PERMISSION && status != WR_NVML_ERROR_OPERATING_SYSTEM)
            wr_warn(warnings, "device_lost", "NVIDIA GPU %u is not measured: NVML gave error %d (%s). See nvidia-smi.",
                    index, status, wr_nvml_describe(nvml, status));
        return;
    }
    bool has_pci = WR_NVML_CALL(nvml, nvmlDeviceGetPciInfo_v3, card->handle, &pci) == WR_NVML_SUCCESS;
    card->pci_order = has_pci ? (uint64_t)pci.domain << 32 | (uint64_t)pci.bus << 16 | pci.device : index;
    if (WR_NVML_CALL(nvml, nvmlDeviceGetUUID, card->handle, card->uuid, sizeof card->uuid) != WR_NVML_SUCCESS)
        snprintf(card->uuid, sizeof card->uuid, "nvidia:%llx", (unsigned long long)card->pci_order);
    if (WR_NVML_CALL(nvml, nvmlDeviceGetName, card->handle, card->name, sizeof card->name) != WR_NVML_SUCCESS)
        wr_text_copy(card->name, sizeof card->name, "NVIDIA GPU");
    state->count++;
}

static int compare_pci_order(const void *a, const void *b)
{
    uint64_t first = ((const wr_nvidia_card *)a)->pci_order, second = ((const wr_nvidia_card *)b)->pci_order;

    return (first > second) - (first < second);
}

static bool nvidia_open(wr_findings *findings, void **out)
{
    unsigned count = 0;
    wr_nvml nvml;

    if (!start_library(&nvml, &count, findings->warnings))
        return true;
    count = count < MOST_CARDS ? count : MOST_CARDS;
    nvidia_state *state = *out = calloc(1, sizeof *state + count * sizeof(wr_nvidia_card));
    if (!state)
        return false;
    state->nvml = nvml;
    for (unsigned i = 0; i < count; i++)
        identify(state, i, findings->warnings);
    qsort(state->cards, state->count, sizeof(wr_nvidia_card), compare_pci_order);
    wr_nvidia_apply_visibility(&nvml, state->cards, state->count, findings);

    for (size_t i = 0; i < state->count; i++) {
        wr_nvidia_card *card = &state->cards[i];
        wr_sensor sensor = {.vendor = WR_VENDOR_NVIDIA, .component = WR_COMPONENT_GPU, .slot = i};

        wr_text_copy(sensor.id, sizeof sensor.id, card->uuid);
        wr_text_copy(sensor.name, sizeof sensor.name, card->name);
        if (card->visible) {
            wr_nvidia_probe(&nvml, card, &sensor, findings->warnings);
        } else {
            /* It is never read, but the overlap rules need to know that it could be measured apart. */
            sensor.has_power = true;
            sensor.hidden_by = "CUDA_VISIBLE_DEVICES";
        }
        if (!wr_findings_add(findings, &sensor))
            return false;
    }
    return true;
}

static void nvidia_read(void *opaque, size_t slot, unsigned wanted, wr_reading *reading)
{
    nvidia_state *state = opaque;

    wr_nvidia_read(&state->nvml, &state->cards[slot], wanted, reading);
}

const wr_source wr_nvidia_source = {
    .name = "NVIDIA's driver",
    .vendor = WR_VENDOR_NVIDIA,
    .may_block = true,
    .open = nvidia_open,
    .read = nvidia_read,
    .close = free,
};
