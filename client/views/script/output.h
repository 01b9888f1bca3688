/* Building long output without printf, which would cost more than all the rest of a line. */
#pragma once

#include "common/base/buffer.h"

/* Writes the buffer to stdout and empties it. main reports a failed write. */
void output_flush(struct buffer *out);
/* The same, once there is enough to be worth a system call. */
void output_flush_if_full(struct buffer *out);

/* Right-aligned in `width` columns, with `pad` before it. */
void output_add_decimal(struct buffer *out, uint64_t value, size_t width, char pad);
void output_add_signed(struct buffer *out, int64_t value, size_t width);
void output_add_hex(struct buffer *out, uint64_t value, size_t width);
/* Made printable, and right-aligned. */
void output_add_aligned(struct buffer *out, const char *text, size_t width);
/* As a JSON string; NULL gives null. */
void output_add_json_text(struct buffer *out, const char *text);
