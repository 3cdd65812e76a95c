#include "base/text.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

bool wr_text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool wr_text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

void wr_text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);

    memmove(out, text, length);
    out[length] = '\0';
}

char *wr_text_trim(char *text)
{
    static const char blanks[] = " \t\r\n";
    size_t length = strlen(text);

    while (length > 0 && strchr(blanks, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, blanks);
}

size_t wr_word_count(const char *const *words)
{
    size_t count = 0;

    while (words && words[count])
        count++;
    return count;
}

size_t wr_utf8_decode(const char *text, size_t length, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    *code_point = length > 0 ? bytes[0] : 0;
    if (length == 0 || bytes[0] < 0x80)
        return length > 0;
    size_t needed = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4 || needed > length)
        return 0;
    uint32_t point = bytes[0] & (0xFFU >> (needed + 1));
    for (size_t i = 1; i < needed; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3FU);
    }
    if (point < smallest[needed] || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF))
        return 0;
    *code_point = point;
    return needed;
}

/* C0 and C1 controls, and the marks that reorder a line. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7F && point < 0xA0) || (point >= 0x202A && point <= 0x202E) ||
           (point >= 0x2066 && point <= 0x2069);
}

size_t wr_text_printable(char *out, size_t size, const char *text, wr_newlines newlines)
{
    size_t used = 0;
    size_t taken = 0;

    while (text[taken] != '\0') {
        uint32_t point;
        size_t length = wr_utf8_decode(text + taken, strnlen(text + taken, 4), &point);
        bool escaped = length == 0 || (is_control(point) && !(point == '\n' && newlines == WR_KEEP_NEWLINES));

        if (used + (escaped ? 4 : length) >= size)
            break;
        if (escaped) {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (unsigned char)text[taken++]);
        } else {
            memcpy(out + used, text + taken, length);
            used += length;
            taken += length;
        }
    }
    out[used] = '\0';
    return taken;
}

/* wcwidth() would need the caller to have set a locale. */
static size_t columns_of(uint32_t point)
{
    static const struct {
        uint32_t first, last;
        size_t columns;
    } ranges[] = {
        {0x0300, 0x036F, 0}, {0x1100, 0x115F, 2}, {0x200B, 0x200F, 0},   {0x2E80, 0xA4CF, 2},
        {0xAC00, 0xD7A3, 2}, {0xF900, 0xFAFF, 2}, {0xFE00, 0xFE0F, 0},   {0xFE30, 0xFE6F, 2},
        {0xFF00, 0xFF60, 2}, {0xFFE0, 0xFFE6, 2}, {0x1F300, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2},
    };

    for (size_t i = 0; i < WR_COUNT(ranges) && point >= ranges[i].first; i++) {
        if (point <= ranges[i].last)
            return ranges[i].columns;
    }
    return 1;
}

size_t wr_text_columns(const char *text, size_t length)
{
    size_t columns = 0;

    for (size_t at = 0; at < length;) {
        uint32_t point;
        size_t step = wr_utf8_decode(text + at, length - at, &point);

        columns += columns_of(point);
        at += step > 0 ? step : 1;
    }
    return columns;
}
