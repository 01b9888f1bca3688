/* HotSpot's compressed numbers, which have up to five bytes, the low ones first. */
#pragma once

#include "common/base/cursor.h"

#define COMPRESSED_BYTES_MAX 5
#define COMPRESSED_LAST_BELOW 192 /* a byte below this ends a number */
#define COMPRESSED_BITS 6
#define COMPRESSED_WITHOUT_ZEROS 20 /* from this version, each byte is greater by 1 */

static inline uint32_t compressed_unsigned(struct cursor *cursor, uint32_t major_version)
{
	uint32_t excess = major_version >= COMPRESSED_WITHOUT_ZEROS, sum = 0;

	for (unsigned i = 0; i < COMPRESSED_BYTES_MAX; i++) {
		uint32_t byte = cursor_u8(cursor);

		sum += (byte - excess) << COMPRESSED_BITS * i;
		if (byte < COMPRESSED_LAST_BELOW)
			break;
	}
	return sum;
}

/* The sign is in the lowest bit. The result is in two's complement, to be added. */
static inline uint32_t compressed_difference(struct cursor *cursor, uint32_t major_version)
{
	uint32_t value = compressed_unsigned(cursor, major_version);

	return value >> 1 ^ -(value & 1);
}
