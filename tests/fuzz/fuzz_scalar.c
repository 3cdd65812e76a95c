/* Scalars of every type, and whole documents: whatever is read must be written so that it reads back the same. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "value/python.h"
#include "value/yaml_io.h"

/* Takes `value`, which is NULL if it could not be read. */
static void check_round_trip(wattrun_value *value)
{
    wattrun_value *again = NULL;
    char *yaml = NULL;

    if (value && wattrun_value_to_yaml(value, &yaml, NULL) == WATTRUN_OK &&
        (wattrun_value_from_yaml(yaml, strlen(yaml), &again, NULL) != WATTRUN_OK || !wr_value_equal(value, again)))
        abort();
    wattrun_value_free(again);
    wattrun_value_free(value);
    free(yaml);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    char *terminated = strndup(text, size);
    wattrun_value *value;
    wattrun_error err;

    wr_scalar_kind(text, size);
    for (int kind = WATTRUN_KIND_NULL; terminated && kind <= WATTRUN_KIND_STRING; kind++) {
        wr_scalar_read(terminated, strlen(terminated), (wattrun_kind)kind, &value, &err);
        check_round_trip(value);
    }
    wr_python_int(text, size, &value, NULL);
    check_round_trip(value);
    wr_python_float(text, size, &value, NULL);
    check_round_trip(value);
    wattrun_value_from_yaml(text, size, &value, &err);
    check_round_trip(value);
    free(terminated);
    return 0;
}
