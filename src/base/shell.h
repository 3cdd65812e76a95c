#ifndef WR_BASE_SHELL_H
#define WR_BASE_SHELL_H

#include "base/buffer.h"

/* Adds a word so that a POSIX shell reads it back unchanged. */
void wr_buffer_add_shell_word(wr_buffer *buffer, const char *word);

#endif
