/* Reads CPython's code objects, and sends each one's names and lines to the daemon once. */
#pragma once

#include "daemon/runtimes/capture_io.bpf.h"
#include "daemon/runtimes/python/layout.h"

#define DIGEST_WORDS 8

/* The first bytes of an object. Any one-byte offset is within it. */
struct python_copy {
	uint8_t bytes[256 + sizeof(uint64_t)] __attribute__((aligned(8)));
};

#define FIELD(type, copy, offset) (*(const type *)((copy)->bytes + (uint8_t)(offset)))

/* The contents of a string or of bytes. */
struct python_text {
	uint64_t address, size; /* 0: they can't be read */
	uint8_t width;
};

struct python_code_copy {
	struct python_copy code, part;
	struct python_text name, file, lines;
	uint64_t tail[DIGEST_WORDS];
};

/* Interned names and paths are compact: their characters follow the header. */
static __noinline void locate_string(const struct capture *capture,
				     const struct python_layout *layout, uint64_t string,
				     struct python_copy *copy, struct python_text *ret)
{
	capture_read(capture, copy, layout->ascii_size, string);

	uint32_t state = FIELD(uint32_t, copy, PY_STRING_STATE + layout->header_extra) >>
			 layout->string_kind_bit;
	bool compact = state & 8, ascii = state & 16;

	ret->width = state & 7;
	ret->size = FIELD(uint64_t, copy, PY_OBJECT_SIZE + layout->header_extra) * ret->width;
	ret->size *= compact;
	ret->address = string + (ascii ? layout->ascii_size : layout->compact_size);
}

static __noinline uint64_t digest_text(const struct capture *capture,
				       const struct python_text *text, uint64_t *tail,
				       uint64_t hash)
{
	uint64_t size = text->size;

	barrier_var(size);
	if (size > DIGEST_WORDS * sizeof(*tail))
		size = DIGEST_WORDS * sizeof(*tail);
	__builtin_memset(tail, 0, DIGEST_WORDS * sizeof(*tail));
	capture_read(capture, tail, size, text->address + text->size - size);
	hash = capture_mix(capture_mix(hash, text->address), text->size);
#pragma unroll
	for (int i = 0; i < DIGEST_WORDS; i++)
		hash = capture_mix(hash, tail[i]);
	return hash;
}

/* Returns how many bytes it has put at `to`: all, or none. */
static __always_inline uint64_t copy_text(const struct capture *capture, uint8_t *to,
					  uint64_t address, uint64_t size, uint64_t most)
{
	barrier_var(size);
	return size <= most && capture_read(capture, to, size, address) ? size : 0;
}

static __noinline void define_code(const struct capture *capture,
				   const struct python_layout *layout,
				   const struct python_code_copy *copy, uint64_t key)
{
	struct python_code_head *head = (void *)capture->definition->payload;
	uint8_t *texts = (uint8_t *)(head + 1);
	uint64_t lines = copy->lines.size < PYTHON_LINES_MAX ? copy->lines.size : PYTHON_LINES_MAX;
	uint64_t name =
		copy_text(capture, texts, copy->name.address, copy->name.size, PYTHON_NAME_MAX);
	uint64_t file = copy_text(capture, texts + name, copy->file.address, copy->file.size,
				  PYTHON_FILE_MAX);

	lines = copy_text(capture, texts + name + file, copy->lines.address, lines,
			  PYTHON_LINES_MAX);
	*head = (struct python_code_head){
		.key = key,
		.first_line = FIELD(int32_t, &copy->code, layout->code_first_line),
		.name_size = name,
		.file_size = file,
		.lines_size = lines,
		.name_width = copy->name.width,
		.file_width = copy->file.width,
		.minor = layout->minor,
		.lines_complete = lines == copy->lines.size,
	};
	capture_send_definition(capture, RUNTIME_CPYTHON, key, sizeof(*head) + name + file + lines);
}

/*
 * The key of the code object in copy->code. A freed object's address soon holds another one, so
 * the key is made from its contents as well.
 */
static __always_inline uint64_t identify_code(const struct capture *capture,
					      const struct python_layout *layout,
					      struct python_code_copy *copy)
{
	uint64_t lines = FIELD(uint64_t, &copy->code, layout->code_lines) + layout->header_extra;
	uint64_t key = capture_mix(capture->key_seed + layout->code_size + layout->minor,
				   FIELD(uint32_t, &copy->code, layout->code_first_line));

	locate_string(capture, layout, FIELD(uint64_t, &copy->code, layout->code_name), &copy->part,
		      &copy->name);
	locate_string(capture, layout, FIELD(uint64_t, &copy->code, layout->code_file), &copy->part,
		      &copy->file);
	copy->lines.address = lines + PY_BYTES_DATA;
	copy->lines.size = capture_word(capture, lines + PY_OBJECT_SIZE);
	key = digest_text(capture, &copy->name, copy->tail, key);
	key = digest_text(capture, &copy->file, copy->tail, key);
	key = digest_text(capture, &copy->lines, copy->tail, key);
	if (capture_wants_definition(key))
		define_code(capture, layout, copy, key);
	return key;
}
