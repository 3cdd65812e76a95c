#include <limits.h>
#include <math.h>
#include <string.h>
#include <yaml.h>

#include "base/number.h"
#include "base/text.h"
#include "value/json.h"
#include "value/python.h"
#include "value/yaml_io.h"

typedef struct writer {
    yaml_emitter_t emitter;
    yaml_event_t event;
    wr_buffer scalar;
    wattrun_error *err;
} writer;

static int collect(void *buffer, unsigned char *bytes, size_t length)
{
    wr_buffer_add(buffer, bytes, length);
    return !((wr_buffer *)buffer)->failed;
}

/* Takes the result of the call that filled the writer's event. */
static wattrun_status emit(writer *w, int filled)
{
    return filled && yaml_emitter_emit(&w->emitter, &w->event) ? WATTRUN_OK : wr_fail_memory(w->err);
}

static wattrun_status emit_scalar(writer *w, const char *text, size_t length, yaml_scalar_style_t style)
{
    return emit(w, yaml_scalar_event_initialize(&w->event, NULL, NULL, (yaml_char_t *)text, (int)length, 1, 1, style));
}

/* Also what other readers would take for a date, a number or a boolean. */
static bool could_be_misread(const char *text, size_t length)
{
    if (wr_scalar_kind(text, length) != WATTRUN_KIND_STRING || strcmp(text, "<<") == 0)
        return true;
    if (length == 1 && strchr("=yYnN", text[0]))
        return true;
    return text[0] <= '9' && wr_is_digit(text[strspn(text, "+-.")]) && strspn(text, "0123456789+-._:eEotTZ ") == length;
}

static wattrun_status write_string(writer *w, const char *text, size_t length)
{
    yaml_scalar_style_t style =
        could_be_misread(text, length) ? YAML_SINGLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;

    if (length > INT_MAX)
        return wr_fail(w->err, WATTRUN_ERROR_LIMIT, "a string is past the limit of 2 GiB");
    for (size_t at = wr_plain_ascii_run(text, length), step; at < length; at += step) {
        uint32_t point;

        step = wr_utf8_decode(text + at, length - at, &point);
        if (step == 0)
            return wr_fail(w->err, WATTRUN_ERROR_INVALID,
                           "YAML cannot hold text that is not UTF-8, such as the byte 0x%02X", (unsigned char)text[at]);
        if (point < ' ' || point == 0x85 || point == 0x2028 || point == 0x2029)
            style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    }
    return emit_scalar(w, text, length, style);
}

/* YAML 1.1 takes 1e-05 for a string, and 1.0e-05 for a float. */
static void spell_float(wr_buffer *out, double number)
{
    char text[WR_NUMBER_SIZE];

    if (!isfinite(number)) {
        wr_buffer_add_text(out, isnan(number) ? ".nan" : number > 0 ? ".inf" : "-.inf");
        return;
    }
    wr_double_repr(number, text);
    size_t mantissa = strcspn(text, "e");
    wr_buffer_printf(out, "%.*s%s%s", (int)mantissa, text, strchr(text, '.') ? "" : ".0", text + mantissa);
}

static wattrun_status write_value(writer *w, const wattrun_value *value);

static wattrun_status write_container(writer *w, const wattrun_value *value)
{
    bool is_map = value->kind == WATTRUN_KIND_MAP;

    WR_TRY(emit(w, is_map ? yaml_mapping_start_event_initialize(&w->event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE)
                          : yaml_sequence_start_event_initialize(&w->event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE)));
    for (size_t i = 0; i < value->count; i++) {
        if (is_map)
            WR_TRY(write_value(w, value->entries[i].key));
        WR_TRY(write_value(w, value->entries[i].value));
    }
    return emit(w,
                is_map ? yaml_mapping_end_event_initialize(&w->event) : yaml_sequence_end_event_initialize(&w->event));
}

static wattrun_status write_value(writer *w, const wattrun_value *value)
{
    if (wr_is_container(value))
        return value->failed ? wr_fail_memory(w->err) : write_container(w, value);
    if (value && value->kind == WATTRUN_KIND_STRING)
        return write_string(w, value->text, value->length);
    wr_buffer_truncate(&w->scalar, 0);
    if (value && value->kind == WATTRUN_KIND_FLOAT)
        spell_float(&w->scalar, value->number);
    else
        wr_json_write(&w->scalar, value, 0);
    WR_TRY(wr_buffer_check(&w->scalar, w->err));
    return emit_scalar(w, w->scalar.data, w->scalar.length, YAML_PLAIN_SCALAR_STYLE);
}

static wattrun_status write_stream(writer *w, const wattrun_value *value)
{
    WR_TRY(emit(w, yaml_stream_start_event_initialize(&w->event, YAML_UTF8_ENCODING)));
    WR_TRY(emit(w, yaml_document_start_event_initialize(&w->event, NULL, NULL, NULL, 1)));
    WR_TRY(write_value(w, value));
    WR_TRY(emit(w, yaml_document_end_event_initialize(&w->event, 1)));
    return emit(w, yaml_stream_end_event_initialize(&w->event));
}

wattrun_status wattrun_value_to_yaml(const wattrun_value *value, char **text, wattrun_error *err)
{
    writer w = {.err = err};
    wr_buffer out = {0};

    *text = NULL;
    if (!yaml_emitter_initialize(&w.emitter))
        return wr_fail_memory(err);
    yaml_emitter_set_output(&w.emitter, collect, &out);
    yaml_emitter_set_unicode(&w.emitter, 1);
    yaml_emitter_set_width(&w.emitter, -1);
    wattrun_status status = write_stream(&w, value);
    yaml_emitter_delete(&w.emitter);
    wr_buffer_free(&w.scalar);
    if (status == WATTRUN_OK)
        return wr_buffer_take(&out, text, err);
    wr_buffer_free(&out);
    return status;
}
