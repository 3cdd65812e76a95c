#ifndef WR_SOURCES_NVIDIA_NVIDIA_H
#define WR_SOURCES_NVIDIA_NVIDIA_H

#include "sources/source.h"

extern const wr_source wr_nvidia_source;

#endif
