/* Text that comes as code points, as a runtime's strings do. */
#pragma once

#include "common/base/buffer.h"

#define REPLACEMENT_CHARACTER 0xfffd

static inline void buffer_add_utf8(struct buffer *out, uint32_t character)
{
	unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	buffer_add_char(out, (char)((more ? 0xff80U >> more : 0) | character >> 6 * more));
	while (more--)
		buffer_add_char(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}
