/*
 * Reads the objects in a process's V8 heap. They may have been moved or freed since their address
 * was found, so nothing is taken for an object of some type until its map says so.
 */
#pragma once

#include "common/base/buffer.h"
#include "daemon/runtimes/v8/build.h"

#define V8_NO_TYPE UINT16_MAX
#define V8_WEAK_BIT 2ULL

struct v8_heap {
	struct process_memory *memory;
	const struct v8_layout *layout;
	const struct bytecode_sizes *sizes;
	/* No two processes have the same keys. Ids count within an isolate, which has one thread.
	 */
	uint64_t process_key, isolate_key;
};

/* 0 where it can't be read. */
uint64_t v8_heap_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);
/* From the process itself, and not from a page that was read before. */
uint64_t v8_heap_word_now(const struct v8_heap *heap, uint64_t address);
uint16_t v8_heap_type(const struct v8_heap *heap, uint64_t object);
/* A weak reference is given as a plain one, and 0 stands for an index that is out of range. */
uint64_t v8_heap_element(const struct v8_heap *heap, uint64_t array, int32_t index);
/* Appends the contents of an array whose bytes begin at `offset`. False if it is too long. */
bool v8_heap_bytes(const struct v8_heap *heap, uint64_t array, uint64_t offset, struct buffer *out);
/* The same for a ByteArray. False for any other object. */
bool v8_heap_byte_array(const struct v8_heap *heap, uint64_t array, struct buffer *out);

/* In UTF-16 code units; negative for what is no string. */
int32_t v8_string_length(const struct v8_heap *heap, uint64_t string);
bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    uint16_t *out);
/* In UTF-8. NULL if it is no string, can't be read, or is too long for a name or a path. */
char *v8_string_text(const struct v8_heap *heap, uint64_t string);
