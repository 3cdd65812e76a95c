#include "sources/rapl/rapl.h"
#include "sources/source.h"

const wr_source *const wr_sources[] = {
    &wr_rapl_source,
    NULL,
};
