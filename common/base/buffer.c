#include "common/base/buffer.h"

#include <stdio.h>

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

void buffer_add_zeros(struct buffer *buffer, size_t count)
{
	memset(buffer_extend(buffer, count), 0, count);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t room = 128;;) {
		va_list arguments;

		va_start(arguments, format);
		int length = vsnprintf(buffer_reserve(buffer, room), room, format, arguments);
		va_end(arguments);
		if (length < 0)
			return;
		if ((size_t)length < room) {
			buffer->size += (size_t)length;
			return;
		}
		room = (size_t)length + 1;
	}
}

const char *buffer_text(struct buffer *buffer)
{
	*(char *)buffer_reserve(buffer, 0) = '\0';
	return buffer->data;
}

char *buffer_take(struct buffer *buffer)
{
	buffer_text(buffer);
	buffer->size = buffer->capacity = 0;
	return MOVE(buffer->data);
}
