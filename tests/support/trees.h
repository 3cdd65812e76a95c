/* sysfs trees of other vendors' hardware, whose files follow the loads of a rig on the virtual clock. */
#ifndef TESTS_SUPPORT_TREES_H
#define TESTS_SUPPORT_TREES_H

#include "sources/sysfs.h"
#include "support/rig.h"

enum {
    AMD_MI100 = 0x738C,
    AMD_MI210 = 0x740F,
    AMD_MI250 = 0x740C,
    AMD_MI300A = 0x74A0,
    AMD_MI300X = 0x74A1,
    AMD_RADEON = 0x73BF,
    AMD_PHOENIX = 0x15BF,
};

/* The card at PCI address 0000:BUS:00.0. A feed that it lacks is NULL. */
typedef struct tree_card {
    wr_path device, hwmon;
    feed *counter, *power;
} tree_card;

/* The header of a gpu_metrics table, and where its energy is; 0 if that is not filled in. */
typedef struct amd_table {
    unsigned format, revision, size, energy_offset;
} amd_table;

#define MI200_TABLE ((amd_table){1, 3, 120, 24})
#define MI300_TABLE ((amd_table){1, 5, 360, 88})
#define RADEON_TABLE ((amd_table){1, 3, 120, 0})
#define APU_TABLE ((amd_table){2, 1, 120, 0})

/* 70% busy at 55 C, with 2 GB in use. With no load it has no power sensor, as on an MI250's second die. */
tree_card tree_add_amd(rig *bench, int bus, unsigned model, amd_table table, const char *load, double watts);
/* ROCm's node for a partition of the card on `bus`. With `bus` 0 it is a CPU's. */
void tree_add_kfd_node(rig *bench, int node, int bus, int partition, uint64_t unique_id);
/* With a counter in energy1_input, at 50 C. `driver` is i915 or xe. */
tree_card tree_add_intel(rig *bench, int bus, const char *driver, const char *load, double watts);
/* A 5 V rail, as JetPack 5 shows it. Three rails, numbered from 0, share a monitor. It shows a share of its load. */
feed *tree_add_jetson_rail(rig *bench, int number, const char *label, const char *load, double watts, double share);
feed *tree_add_grace_meter(rig *bench, int number, const char *label, const char *load, double watts, double share);

/* Opens a meter that cannot read what only root may, whoever runs the test. */
void rig_open_unprivileged(rig *bench);

#endif
