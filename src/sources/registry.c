#include "sources/source.h"

const wr_source *const wr_sources[] = {
    NULL,
};
