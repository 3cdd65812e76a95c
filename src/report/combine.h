/* Adding up the totals of tasks, hosts and attempts. A field's name says how: docs/record-format.md has the rules. */
#ifndef WR_REPORT_COMBINE_H
#define WR_REPORT_COMBINE_H

#include "value/value.h"

typedef enum wr_arrangement {
    WR_TASKS_OF_A_HOST,
    WR_HOSTS_OF_AN_ATTEMPT,
    WR_ONE_AFTER_ANOTHER,
} wr_arrangement;

/* One map from a list of them, in time linear in their size. Maps inside are combined key by key. */
wattrun_value *wr_combine(const wattrun_value *maps, wr_arrangement arrangement);

/* Works out again the means that are a total over the duration, and keeps each peak at or above its mean. */
void wr_rederive_means(wattrun_value *usage);

#endif
