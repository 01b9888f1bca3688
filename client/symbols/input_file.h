/* Files whose paths come from a recording, and so may name anything: a FIFO, a device. */
#pragma once

#include "common/base/buffer.h"

/* A descriptor if it is a regular file, else -1. Never blocks. */
int input_file_open(const char *path);
/* Appends a regular file to `out`. False when it can't be read. */
bool input_file_read(const char *path, struct buffer *out);
/* Logs "PATH PROBLEM." */
void input_file_warn(const char *path, const char *format, ...) PRINTF_LIKE(2);
