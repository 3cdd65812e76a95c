#include <stdarg.h>
#include <string.h>

#include "base/number.h"
#include "value/value.h"

void wr_warn(wattrun_value *warnings, const char *code, const char *format, ...)
{
    char message[2048];
    va_list arguments;

    va_start(arguments, format);
    wr_vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < wattrun_value_count(warnings); i++) {
        const wattrun_value *earlier = wattrun_value_at(warnings, i);

        if (strcmp(wr_get_string(earlier, "code", ""), code) == 0 &&
            strcmp(wr_get_string(earlier, "message", ""), message) == 0)
            return;
    }
    wattrun_value *warning = wr_map();
    wr_map_set(warning, "code", wr_string(code));
    wr_map_set(warning, "message", wr_string(message));
    wr_list_add(warnings, warning);
}
