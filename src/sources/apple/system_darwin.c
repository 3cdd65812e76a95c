#include <mach/mach.h>
#include <sys/sysctl.h>

#include "sources/apple/apple.h"

static bool open_system(wr_findings *findings, void **state)
{
    char chip[48] = "";
    size_t size = sizeof chip - 1;
    bool named = sysctlbyname("machdep.cpu.brand_string", chip, &size, NULL, 0) == 0;
    wr_apple_system system = {
        .core_foundation = "/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation",
        .io_report = "/usr/lib/libIOReport.dylib",
        .io_kit = "/System/Library/Frameworks/IOKit.framework/IOKit",
        .chip = named ? chip : "Apple Silicon",
        .task = mach_task_self(),
    };

    return wr_apple_open(&system, findings, state);
}

const wr_source wr_apple_source = WR_APPLE_SOURCE(open_system);
