/* A run's whole record, less its rows. */
#ifndef WR_RECORD_RECORD_H
#define WR_RECORD_RECORD_H

#include "record/attempt.h"

/* Gives {folder, locked, attempts}. Each attempt is {facts, journals, problems}: its facts, wr_journal_read() of each
 * journal, and a message for each file that could not be read. */
wattrun_status wr_record_read(const char *run_folder, size_t skip_over_bytes, wattrun_value **out, wattrun_error *err);

/* A record with no attempt. `run_folder` may be NULL. */
wattrun_value *wr_record_new(const char *run_folder);

/* Puts a journal's value, which it takes, in the place of the same task's. `facts` stand in if the attempt has none. */
void wr_record_put(wattrun_value *record, const wattrun_value *facts, wattrun_value *journal);

#endif
