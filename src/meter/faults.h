/* What each fault means to the user. */
#ifndef WR_METER_FAULTS_H
#define WR_METER_FAULTS_H

#include "meter/track.h"

const char *wr_fault_code(wr_fault fault);
/* A new string, or NULL if memory ran out. The same fault always reads the same, so that repeats can be dropped. */
char *wr_fault_message(const wr_track *track, wr_fault fault);

#endif
