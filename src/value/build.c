/* The public constructors. */
#include "value/value.h"

wattrun_value *wattrun_value_new_null(void)
{
    return wr_null();
}

wattrun_value *wattrun_value_new_bool(bool boolean)
{
    return wr_bool(boolean);
}

wattrun_value *wattrun_value_new_int(int64_t integer)
{
    return wr_int(integer);
}

wattrun_value *wattrun_value_new_float(double number)
{
    return wr_float(number);
}

wattrun_value *wattrun_value_new_string(const char *text, size_t length)
{
    return text ? wr_string_sized(text, length) : wr_null();
}

wattrun_value *wattrun_value_new_list(void)
{
    return wr_list();
}

wattrun_value *wattrun_value_new_map(void)
{
    return wr_map();
}

wattrun_status wattrun_value_add(wattrun_value *container, wattrun_value *key, wattrun_value *item, wattrun_error *err)
{
    wattrun_status status;

    if (container && !wr_is_container(container))
        status = wr_fail(err, WATTRUN_ERROR_ARGUMENT, "cannot add to %s", wr_kind_name(container));
    else if (key && wattrun_value_kind(container) == WATTRUN_KIND_LIST)
        status = wr_fail(err, WATTRUN_ERROR_ARGUMENT, "a list's items have no keys");
    else if (key && key->kind != WATTRUN_KIND_STRING && !wr_is_number(key))
        status = wr_fail(err, WATTRUN_ERROR_ARGUMENT, "a key cannot be %s", wr_kind_name(key));
    else if (wattrun_value_kind(container) == WATTRUN_KIND_LIST)
        return wr_list_add(container, item) ? WATTRUN_OK : wr_fail_memory(err);
    else
        return wr_map_set_entry(container, key, item) ? WATTRUN_OK : wr_fail_memory(err);
    wattrun_value_free(key);
    wattrun_value_free(item);
    return status;
}
