/* A run's whole record, less its rows. */
#ifndef WR_RECORD_RECORD_H
#define WR_RECORD_RECORD_H

#include "record/attempt.h"

/* Gives {folder, locked, attempts}. Each attempt is {facts, journals, problems}: its facts, wr_journal_read() of each
 * journal, and a message for each file that could not be read. */
wattrun_status wr_record_read(const char *run_folder, size_t skip_over_bytes, wattrun_value **out, wattrun_error *err);

/* Stands in for wr_journal_read(). A failure becomes one of the attempt's problems, unless it is MEMORY or UNSUPPORTED.
 */
typedef wattrun_status (*wr_journal_visitor)(void *context, int attempt, const char *path, wattrun_value **journal,
                                             wattrun_error *err);
wattrun_status wr_record_visit(const char *run_folder, wr_journal_visitor visit, void *context, wattrun_value **out,
                               wattrun_error *err);

/* Makes absolute the folder that a caller gave. NOT_FOUND if it holds no record. */
wattrun_status wr_record_locate(const char *folder, char **absolute, wattrun_error *err);

/* A record with no attempt. `run_folder` may be NULL. */
wattrun_value *wr_record_new(const char *run_folder);

/* Puts a journal's value, which it takes, in the place of the same task's. `facts` stand in if the attempt has none. */
void wr_record_put(wattrun_value *record, const wattrun_value *facts, wattrun_value *journal);

#endif
