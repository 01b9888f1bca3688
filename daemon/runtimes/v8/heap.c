#include "daemon/runtimes/v8/heap.h"

#include "common/base/units.h"
#include "common/base/utf8.h"

#define ARRAY_BYTES_MAX MIB
#define TEXT_LENGTH_MAX 2048
#define STRING_NESTING_MAX 32

/* A string's instance type is a set of these. */
#define FIRST_NONSTRING_TYPE 128
#define STRING_REPRESENTATION 7
#define STRING_ONE_BYTE 8
#define STRING_UNCACHED 16 /* external, and without a pointer to its characters */

enum representation { SEQUENTIAL = 0, CONS = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };

#define STRING_LENGTH 12
#define STRING_FIRST 16	 /* the characters, or the string that has them or their first part */
#define STRING_SECOND 24 /* the second part, a slice's offset, or the external characters */

uint64_t v8_heap_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return v8_is_object(object) ? process_memory_u64(heap->memory, object - 1 + offset) : 0;
}

uint64_t v8_heap_word_now(const struct v8_heap *heap, uint64_t address)
{
	process_memory_refresh_page(heap->memory, address);
	return process_memory_u64(heap->memory, address);
}

uint16_t v8_heap_type(const struct v8_heap *heap, uint64_t object)
{
	uint64_t map = v8_heap_field(heap, object, 0), meta_map = v8_heap_field(heap, map, 0);

	/* The map of all maps is its own, which hardly any other data imitates. */
	if (!meta_map || v8_heap_field(heap, meta_map, 0) != meta_map)
		return V8_NO_TYPE;
	return (uint16_t)v8_heap_field(heap, map, V8_MAP_INSTANCE_TYPE);
}

uint64_t v8_heap_element(const struct v8_heap *heap, uint64_t array, int32_t index)
{
	uint64_t length = v8_heap_field(heap, array, V8_ARRAY_LENGTH);

	if (!v8_is_smi(length) || index < 0 || index >= v8_smi(length))
		return 0;
	return v8_heap_field(heap, array, V8_ARRAY_DATA + sizeof(uint64_t) * (uint64_t)index) &
	       ~V8_WEAK_BIT;
}

bool v8_heap_bytes(const struct v8_heap *heap, uint64_t array, uint64_t offset, struct buffer *out)
{
	uint32_t size = (uint32_t)v8_smi(v8_heap_field(heap, array, V8_ARRAY_LENGTH));

	return !size ||
	       (size <= ARRAY_BYTES_MAX && process_memory_read(heap->memory, array - 1 + offset,
							       buffer_extend(out, size), size));
}

bool v8_heap_byte_array(const struct v8_heap *heap, uint64_t array, struct buffer *out)
{
	uint16_t type = v8_heap_type(heap, array);

	return (type == heap->layout->types.byte_array ||
		type == heap->layout->types.trusted_byte_array) &&
	       v8_heap_bytes(heap, array, V8_ARRAY_DATA, out);
}

int32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
	if (v8_heap_type(heap, string) >= FIRST_NONSTRING_TYPE)
		return -1;
	return (int32_t)process_memory_u32(heap->memory, string - 1 + STRING_LENGTH);
}

/* Characters that are wanted from a string. */
struct piece {
	uint64_t string;
	uint32_t start, count;
	uint16_t *out;
};

static bool read_characters(const struct v8_heap *heap, uint64_t address, bool one_byte,
			    struct piece piece)
{
	size_t width = one_byte ? 1 : 2;

	if (!process_memory_read(heap->memory, address + piece.start * width, piece.out,
				 piece.count * width))
		return false;
	for (size_t i = piece.count; one_byte && i--;)
		piece.out[i] = ((const uint8_t *)piece.out)[i];
	return true;
}

/* Reads as much of the piece as lies in one flat string, and returns how much that is, or 0. */
static uint32_t read_run(const struct v8_heap *heap, struct piece piece)
{
	for (size_t nesting = 0; nesting < STRING_NESTING_MAX; nesting++) {
		int32_t length = v8_string_length(heap, piece.string);
		uint16_t type = v8_heap_type(heap, piece.string);
		uint64_t first = v8_heap_field(heap, piece.string, STRING_FIRST);
		uint64_t second = v8_heap_field(heap, piece.string, STRING_SECOND);
		bool one_byte = type & STRING_ONE_BYTE;

		if (length <= 0 || piece.start >= (uint32_t)length)
			return 0;
		piece.count = MIN(piece.count, (uint32_t)length - piece.start);
		switch (type & STRING_REPRESENTATION) {
		case SEQUENTIAL:
			return read_characters(heap, piece.string - 1 + STRING_FIRST, one_byte,
					       piece)
				       ? piece.count
				       : 0;
		case EXTERNAL:
			return !(type & STRING_UNCACHED) &&
					       read_characters(heap, second, one_byte, piece)
				       ? piece.count
				       : 0;
		case CONS:
			length = v8_string_length(heap, first);
			if (length >= 0 && piece.start >= (uint32_t)length) {
				piece.start -= (uint32_t)length;
				first = second;
			}
			break;
		case SLICED:
			piece.start += (uint32_t)v8_smi(second);
			break;
		case THIN:
			break;
		default:
			return 0;
		}
		piece.string = first;
	}
	return 0;
}

bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    uint16_t *out)
{
	for (uint32_t done = 0, run; done < count; done += run) {
		run = read_run(heap,
			       (struct piece){string, start + done, count - done, out + done});
		if (!run)
			return false;
	}
	return true;
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
	return unit - first < 0x400;
}

char *v8_string_text(const struct v8_heap *heap, uint64_t string)
{
	uint32_t length = (uint32_t)v8_string_length(heap, string);
	uint16_t units[TEXT_LENGTH_MAX];
	struct buffer text = {0};

	if (length > TEXT_LENGTH_MAX || !v8_string_read(heap, string, 0, length, units))
		return NULL;
	for (uint32_t i = 0; i < length; i++) {
		uint32_t character = units[i];

		if (is_surrogate(character, 0xd800) && i + 1 < length &&
		    is_surrogate(units[i + 1], 0xdc00))
			character = 0x10000 + ((character & 0x3ff) << 10 | (units[++i] & 0x3ffU));
		else if (!character || is_surrogate(character, 0xd800) ||
			 is_surrogate(character, 0xdc00))
			character = REPLACEMENT_CHARACTER;
		buffer_add_utf8(&text, character);
	}
	return buffer_take(&text);
}
