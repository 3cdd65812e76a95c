/* What a job or its launcher hands to the supervisor: marks, and Slurm's lists. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "process/marks.h"
#include "process/slurm.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char again[WR_MARK_BYTES], *text = strndup((const char *)data, size);
    wr_names names = {0};
    wr_mark mark;
    ptrdiff_t length = wr_mark_decode((const char *)data, size, &mark);

    if (length > 0 && ((size_t)length > size || wr_mark_encode(&mark, again) != (size_t)length))
        abort();
    if (text && wr_slurm_hosts(text, 20, &names) && (names.count == 0 || names.count > 20))
        abort();
    if (text && wr_slurm_count_at(text, 3) < -1)
        abort();
    wr_names_free(&names);
    free(text);
    return 0;
}
