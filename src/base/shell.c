#include "base/shell.h"

#include <string.h>

static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

void wr_buffer_add_shell_word(wr_buffer *buffer, const char *word)
{
    if (*word && word[strspn(word, PLAIN)] == '\0') {
        wr_buffer_add_text(buffer, word);
        return;
    }
    wr_buffer_add_char(buffer, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            wr_buffer_add_text(buffer, "'\\''");
        else
            wr_buffer_add_char(buffer, *word);
    }
    wr_buffer_add_char(buffer, '\'');
}
