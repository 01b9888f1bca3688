/* Text for a POSIX shell. */
#pragma once

#include "common/base/buffer.h"

/* Appends the text as one word, in quotes if it needs them. */
void shell_add_word(struct buffer *out, const char *text);
