#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "sources/nvidia/card.h"

typedef enum entry_kind {
    INDEX,
    UUID,
    SLICE,
} entry_kind;

typedef struct card_list {
    const wr_nvml *nvml;
    wr_nvidia_card *cards;
    size_t count;
} card_list;

static wr_nvidia_card *by_index(const card_list *list, const char *entry)
{
    uint64_t index;

    entry += *entry == '+';
    return wr_scan_u64(&entry, &index) && index < list->count ? &list->cards[index] : NULL;
}

static wr_nvidia_card *by_uuid_prefix(const card_list *list, const char *prefix)
{
    wr_nvidia_card *match = NULL;

    for (wr_nvidia_card *card = list->cards; card < list->cards + list->count; card++) {
        if (!wr_text_starts_with(card->uuid, prefix))
            continue;
        if (match)
            return NULL;
        match = card;
    }
    return match;
}

static size_t slices_matching(const wr_nvml *nvml, const wr_nvidia_card *card, const char *prefix)
{
    unsigned most = 0;
    size_t matches = 0;

    if (WR_NVML_CALL(nvml, nvmlDeviceGetMaxMigDeviceCount, card->handle, &most) != WR_NVML_SUCCESS)
        return 0;
    for (unsigned i = 0; i < most; i++) {
        char uuid[WR_NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
        wr_nvml_device slice = NULL;

        matches +=
            WR_NVML_CALL(nvml, nvmlDeviceGetMigDeviceHandleByIndex, card->handle, i, &slice) == WR_NVML_SUCCESS &&
            WR_NVML_CALL(nvml, nvmlDeviceGetUUID, slice, uuid, sizeof uuid) == WR_NVML_SUCCESS &&
            wr_text_starts_with(uuid, prefix);
    }
    return matches;
}

static wr_nvidia_card *by_slice(const card_list *list, char *entry)
{
    char uuid[WR_NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
    wr_nvml_device slice = NULL, parent = NULL;
    wr_nvidia_card *match = NULL;
    size_t matches = 0;

    if (wr_text_starts_with(entry, "MIG-GPU-")) {
        entry[strcspn(entry, "/")] = '\0';
        return by_uuid_prefix(list, entry + strlen("MIG-"));
    }
    if (WR_NVML_CALL(list->nvml, nvmlDeviceGetHandleByUUID, entry, &slice) == WR_NVML_SUCCESS &&
        WR_NVML_CALL(list->nvml, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, slice, &parent) == WR_NVML_SUCCESS &&
        WR_NVML_CALL(list->nvml, nvmlDeviceGetUUID, parent, uuid, sizeof uuid) == WR_NVML_SUCCESS)
        return by_uuid_prefix(list, uuid);
    for (wr_nvidia_card *card = list->cards; card < list->cards + list->count; card++) {
        size_t here = slices_matching(list->nvml, card, entry);

        matches += here;
        match = here > 0 ? card : match;
    }
    return matches == 1 ? match : NULL;
}

static void show_all(const card_list *list, bool visible)
{
    for (size_t i = 0; i < list->count; i++)
        list->cards[i].visible = visible;
}

/* CUDA numbers cards fastest first unless told otherwise, and NVML cannot say which that is. */
static void warn_if_order_is_unknown(const card_list *list, wr_findings *findings)
{
    const char *order = wr_job_variable(findings, "CUDA_DEVICE_ORDER");
    bool is_mixed = false, is_subset = false;

    for (size_t i = 0; i < list->count; i++) {
        is_mixed |= strcmp(list->cards[i].name, list->cards[0].name) != 0;
        is_subset |= list->cards[i].visible != list->cards[0].visible;
    }
    if (is_mixed && is_subset && !(order && strcmp(order, "PCI_BUS_ID") == 0))
        wr_warn(findings->warnings, "gpu_order",
                "CUDA_VISIBLE_DEVICES picks by number among GPUs of different models, so the job may use other cards "
                "than those measured. Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or list UUIDs.");
}

/* False where CUDA stops reading the list. */
static bool take_entry(const card_list *list, char *entry, entry_kind first_kind, wr_findings *findings)
{
    entry_kind kind = wr_text_starts_with(entry, "MIG-") ? SLICE : wr_text_starts_with(entry, "GPU-") ? UUID : INDEX;
    wr_nvidia_card *card = kind == SLICE  ? by_slice(list, entry)
                           : kind == UUID ? by_uuid_prefix(list, entry)
                                          : by_index(list, entry);

    if (!card || (kind == INDEX) != (first_kind == INDEX)) {
        /* These are the usual ways to end the list, or to hide everything, on purpose. */
        if (*entry != '\0' && *entry != '-' && strcmp(entry, "NoDevFiles") != 0)
            wr_warn(findings->warnings, "gpu_visibility",
                    "CUDA_VISIBLE_DEVICES is read only up to '%s', which %s. See nvidia-smi -L.", entry,
                    card ? "mixes numbers with UUIDs" : "does not name exactly one GPU");
        return false;
    }
    if (kind == SLICE) {
        show_all(list, false);
    } else if (card->visible) {
        show_all(list, false);
        wr_warn(findings->warnings, "gpu_visibility",
                "CUDA_VISIBLE_DEVICES repeats '%s', which hides every GPU from the job.", entry);
        return false;
    }
    card->visible = true;
    return kind != SLICE;
}

void wr_nvidia_apply_visibility(const wr_nvml *nvml, wr_nvidia_card *cards, size_t count, wr_findings *findings)
{
    const card_list list = {nvml, cards, count};
    const char *rest = wr_job_variable(findings, "CUDA_VISIBLE_DEVICES");
    char entry[128];

    show_all(&list, !rest);
    if (!rest || count == 0)
        return;
    const char *first = rest + strspn(rest, " \t");
    entry_kind first_kind = wr_text_starts_with(first, "GPU-") || wr_text_starts_with(first, "MIG-") ? UUID : INDEX;
    do {
        size_t length = strcspn(rest, ",");

        wr_text_copy(entry, length < sizeof entry ? length + 1 : sizeof entry, rest);
        rest += length + (rest[length] == ',');
    } while (take_entry(&list, wr_text_trim(entry), first_kind, findings));
    if (strstr(first, "MIG-") && strstr(rest, "MIG-"))
        wr_warn(findings->warnings, "gpu_visibility",
                "CUDA_VISIBLE_DEVICES lists several MIG slices, and only the card of the first is measured. Give each "
                "process one slice.");
    if (first_kind == INDEX)
        warn_if_order_is_unknown(&list, findings);
}
