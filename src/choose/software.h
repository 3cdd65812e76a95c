/* What a command would run, found without running it. */
#ifndef WR_CHOOSE_SOFTWARE_H
#define WR_CHOOSE_SOFTWARE_H

#include "value/value.h"

/* Adds the parts `script`, `interpreter` and `frameworks` to a cache's key. */
void wr_add_software(wattrun_value *key, const char *const *command);

/* Adds a fingerprint of a file's contents to a list. */
wattrun_status wr_add_contents(wattrun_value *list, const char *path, wattrun_error *err);

#endif
