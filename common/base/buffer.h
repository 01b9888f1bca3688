/* Bytes or text that grow at the end. All zeros is empty. */
#pragma once

#include "common/base/memory.h"

struct buffer {
	char *data;
	size_t size, capacity;
};

void buffer_clear(struct buffer *buffer);

/* Makes room for `extra` more bytes and returns where they go. The size stays. */
static inline void *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (buffer->capacity - buffer->size <= extra)
		buffer->data =
			vector_grow(buffer->data, &buffer->capacity, buffer->size + extra + 1, 1);
	return buffer->data + buffer->size;
}

/* Adds `size` bytes for the caller to fill. */
static inline void *buffer_extend(struct buffer *buffer, size_t size)
{
	void *start = buffer_reserve(buffer, size);

	buffer->size += size;
	return start;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (size)
		memcpy(buffer_extend(buffer, size), data, size);
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char character)
{
	*(char *)buffer_extend(buffer, 1) = character;
}

static inline void buffer_add_u32(struct buffer *buffer, uint32_t value)
{
	buffer_add(buffer, &value, sizeof(value));
}

static inline void buffer_add_u64(struct buffer *buffer, uint64_t value)
{
	buffer_add(buffer, &value, sizeof(value));
}

void buffer_add_zeros(struct buffer *buffer, size_t count);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* The contents with a NUL after them, valid until the next change. */
const char *buffer_text(struct buffer *buffer);
/* The same, for the caller to free. Leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
