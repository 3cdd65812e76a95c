#include "watch/canvas.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static const char *const BLOCKS[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

enum {
    EIGHTHS = 8
};

/* The bytes of printable text that fit. */
static size_t fitting_length(const char *text, size_t length, size_t columns)
{
    size_t at = 0;

    for (size_t step, used = 0; at < length; at += step) {
        step = wr_utf8_decode(text + at, length - at, &(uint32_t){0});
        used += wr_text_columns(text + at, step);
        if (step == 0 || used > columns)
            break;
    }
    return at;
}

void wr_canvas_put(wr_canvas *canvas, wr_style style, size_t most, const char *text)
{
    size_t edge = canvas->options->columns, room = canvas->column < edge ? edge - canvas->column : 0;
    wr_buffer shown = {0};

    room = room < most ? room : most;
    if (room == 0 || !*text)
        return;
    wr_buffer_add_printable(&shown, text);
    if (wr_text_columns(wr_buffer_text(&shown), shown.length) > room) {
        wr_buffer_truncate(&shown, fitting_length(shown.data, shown.length, room - 1));
        wr_buffer_add_text(&shown, "…");
    }
    wr_buffer_add_repeated(&canvas->text, ' ', canvas->column - canvas->drawn);
    wr_add_styled(&canvas->text, canvas->options, style, wr_buffer_text(&shown));
    canvas->drawn = canvas->column += wr_text_columns(wr_buffer_text(&shown), shown.length);
    canvas->text.failed |= shown.failed;
    wr_buffer_free(&shown);
}

static bool ends_phrase(const char *at)
{
    return !*at || wr_text_starts_with(at, "  ") || wr_text_starts_with(at, ", ") || wr_text_starts_with(at, "; ");
}

void wr_canvas_put_phrases(wr_canvas *canvas, wr_style style, const char *text)
{
    size_t edge = canvas->options->columns, room = canvas->column < edge ? edge - canvas->column : 0;
    wr_buffer shown = {0};

    wr_buffer_add_printable(&shown, text);
    size_t length = fitting_length(wr_buffer_text(&shown), shown.length, room);
    while (length > 0 && (!ends_phrase(shown.data + length) || shown.data[length - 1] == ' '))
        length--;
    wr_buffer_truncate(&shown, length);
    wr_canvas_put(canvas, style, SIZE_MAX, wr_buffer_text(&shown));
    canvas->text.failed |= shown.failed;
    wr_buffer_free(&shown);
}

void wr_canvas_put_right(wr_canvas *canvas, wr_style style, size_t end, const char *text)
{
    size_t width = wr_text_columns(text, strlen(text));

    wr_canvas_move(canvas, end > width ? end - width : 0);
    wr_canvas_put_phrases(canvas, style, text);
}

void wr_canvas_move(wr_canvas *canvas, size_t column)
{
    canvas->column = column > canvas->column ? column : canvas->column;
}

void wr_canvas_end_line(wr_canvas *canvas)
{
    wr_buffer_add_char(&canvas->text, '\n');
    canvas->column = canvas->drawn = 0;
    canvas->lines++;
}

void wr_canvas_take(wr_canvas *canvas, wr_canvas *part, size_t most)
{
    const char *start = wr_buffer_text(&part->text), *end = start;

    for (size_t i = 0; i < most && strchr(end, '\n'); i++, canvas->lines++)
        end = strchr(end, '\n') + 1;
    wr_buffer_add(&canvas->text, start, (size_t)(end - start));
    canvas->text.failed |= part->text.failed;
    wr_buffer_free(&part->text);
    *part = (wr_canvas){part->options};
}

/* `age` counts back from the latest. */
static double level_of(const wattrun_value *levels, size_t age)
{
    size_t count = wattrun_value_count(levels);

    return age < count ? wattrun_value_number(wattrun_value_at(levels, count - 1 - age)) : NAN;
}

double wr_highest_level(const wattrun_value *levels, size_t width)
{
    double highest = NAN;

    for (size_t age = 0; age < width; age++)
        highest = fmax(highest, level_of(levels, age));
    return highest;
}

void wr_canvas_bars(wr_canvas *canvas, wr_style style, const wattrun_value *levels, size_t width, double top,
                    size_t row, size_t rows)
{
    size_t end = canvas->column + width;
    /* Full blocks would join the sparklines of a table into one. */
    double tallest = rows == 1 ? EIGHTHS - 1 : (double)(rows * EIGHTHS);
    wr_buffer bars = {0};

    for (size_t age = width, blanks = 0; age-- > 0;) {
        double level = level_of(levels, age);
        /* Zero is the thinnest bar, and what is unknown is none. */
        double eighths = isnan(level) ? 0 : fmax(1, top > 0 ? round(level / top * tallest) : 0);
        size_t block = (size_t)fmin(fmax(eighths - (double)(row * EIGHTHS), 0), EIGHTHS);

        blanks += block == 0;
        if (block > 0) {
            wr_buffer_add_repeated(&bars, ' ', blanks);
            wr_buffer_add_text(&bars, BLOCKS[block]);
            blanks = 0;
        }
    }
    wr_canvas_put(canvas, style, SIZE_MAX, wr_buffer_text(&bars));
    wr_canvas_move(canvas, end);
    canvas->text.failed |= bars.failed;
    wr_buffer_free(&bars);
}
