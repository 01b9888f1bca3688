/*
 * ClickHouse's RowBinary format: each row's values in turn, with no names or types. Numbers are
 * little-endian, and a string or an array starts with its length as a LEB128 number.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

void row_add_length(struct buffer *out, size_t length);
/* NULL is written as "". */
void row_add_text(struct buffer *out, const char *text);
void row_add_texts(struct buffer *out, const struct strings *texts);

static inline void row_add_flag(struct buffer *out, bool flag)
{
	buffer_add_char(out, (char)flag);
}

/* An array of one field of each of a vector's items. */
#define ROW_ADD_ARRAY(out, add, item, vector, value)                                               \
	do {                                                                                       \
		row_add_length(out, (vector)->count);                                              \
		VECTOR_EACH(item, vector)                                                          \
			add(out, value);                                                           \
	} while (0)

/* One that is more than the bytes that are left fails the cursor. */
size_t row_length(struct cursor *cursor);
/* The cursor's bytes must be writable: the text is moved over its length, to end in a NUL. */
const char *row_text(struct cursor *cursor);
double row_double(struct cursor *cursor);
