#include "sources/nvidia/nvml.h"

#include <dlfcn.h>
#include <string.h>

static void find(void *library, const char *name, void *function_pointer)
{
    void *symbol = dlsym(library, name);

    memcpy(function_pointer, &symbol, sizeof symbol);
}

bool wr_nvml_load(wr_nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);

    if (!library) {
        dlerror(); /* releases the message */
        return false;
    }
#define FIND(name, parameters) find(library, #name, &nvml->name);
    WR_NVML_FUNCTIONS(FIND)
    FIND(nvmlErrorString, )
#undef FIND
    return nvml->nvmlInit_v2 != NULL;
}

const char *wr_nvml_describe(const wr_nvml *nvml, int status)
{
    const char *text = nvml->nvmlErrorString ? nvml->nvmlErrorString(status) : NULL;

    return text ? text : "unknown error";
}
