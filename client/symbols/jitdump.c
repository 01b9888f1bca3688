/* The jitdump format: a header, then records that load, move and describe code. */
#include "client/symbols/jit_file.h"

#include "common/base/text.h"

#define JITDUMP_MAGIC 0x4A695444
#define JITDUMP_COUNTER_STAMPS 1

/* V8 signs its header, and gives lines the addresses that they would have behind an ELF header. */
#define V8_SIGNATURE 0xDEADBEEF
#define V8_LINE_SHIFT 0x40
/* Some versions of V8 write a script's path after freeing it, which spoils this much of it. */
#define V8_SPOILED_SIZE 16

#define LINE_ENTRY_FIXED_SIZE 16

enum { JITDUMP_LOAD, JITDUMP_MOVE, JITDUMP_LINES };

struct jitdump_header {
	uint32_t magic, version, size, machine, signature, pid;
	uint64_t stamp, flags;
};

struct jitdump_prefix {
	uint32_t type, size;
	uint64_t stamp;
};

struct jitdump_load {
	uint32_t pid, tid;
	uint64_t mapped_address, address, size, index;
};

struct jitdump_move {
	uint32_t pid, tid;
	uint64_t mapped_address, old_address, new_address, size, index;
};

struct jitdump_reader {
	struct jit_file *file;
	struct jitdump_header header;
	struct flat_map by_index;      /* struct jit_code */
	struct flat_map pending_lines; /* a code address -> 1 + an index into `lines` */
	VECTOR(struct cursor) lines;
};

static bool read_lines(struct jitdump_reader *reader, struct cursor body)
{
	uint64_t address = cursor_u64(&body), count = cursor_u64(&body);

	if (body.failed || count > body.left / LINE_ENTRY_FIXED_SIZE)
		return false;
	VECTOR_PUSH(&reader->lines, body);
	flat_map_put(&reader->pending_lines, address, reader->lines.count);
	return true;
}

/* V8 names code "KIND:FUNCTION PATH:LINE:COLUMN". */
static const char *script_in_name(struct jit_file *file, const char *name)
{
	const char *start = strchr(name, ' '), *end = start ? strrchr(start, ':') : NULL;

	end = end ? memrchr(start, ':', (size_t)(end - start)) : NULL;
	if (!end)
		return "";
	VECTOR_PUSH(&file->texts, xstrndup(start + 1, (size_t)(end - start) - 1));
	return *VECTOR_LAST(&file->texts);
}

static bool read_load(struct jitdump_reader *reader, struct cursor body, uint64_t stamp)
{
	struct jit_code code = {.machine = reader->header.machine};
	struct jitdump_load load;
	uint64_t lines;

	cursor_copy(&body, &load, sizeof(load));
	code.name = cursor_text(&body);
	code.bytes = cursor_bytes(&body, load.size);
	code.start = load.address;
	code.size = load.size;
	if (body.failed)
		return false;
	lines = flat_map_get(&reader->pending_lines, load.address);
	if (lines && lines <= reader->lines.count) {
		code.lines = reader->lines.items[lines - 1];
		code.lines_start = load.address;
		if (reader->header.signature == V8_SIGNATURE) {
			code.lines_start += V8_LINE_SHIFT;
			code.script = script_in_name(reader->file, code.name);
		}
		flat_map_remove(&reader->pending_lines, load.address);
	}
	flat_map_put_pointer(&reader->by_index, load.index,
			     jit_file_add(reader->file, &code, stamp));
	return true;
}

static bool read_move(struct jitdump_reader *reader, struct cursor body, uint64_t stamp)
{
	const struct jit_code *old;
	struct jitdump_move move;
	struct jit_code code;

	cursor_copy(&body, &move, sizeof(move));
	old = flat_map_get_pointer(&reader->by_index, move.index);
	if (body.failed || !old)
		return false;
	code = *old;
	code.start = move.new_address;
	jit_file_vacate(reader->file, old->start, old->size, stamp);
	flat_map_put_pointer(&reader->by_index, move.index,
			     jit_file_add(reader->file, &code, stamp));
	return true;
}

static bool read_record(struct jitdump_reader *reader, uint32_t type, struct cursor body,
			uint64_t stamp)
{
	switch (type) {
	case JITDUMP_LOAD:
		return read_load(reader, body, stamp);
	case JITDUMP_MOVE:
		return read_move(reader, body, stamp);
	case JITDUMP_LINES:
		return read_lines(reader, body);
	default:
		return true;
	}
}

size_t jitdump_parse(struct jit_file *file)
{
	struct cursor rest = cursor_over(file->contents.data, file->contents.size);
	struct jitdump_reader reader = {.file = file};
	size_t damage = SIZE_MAX;

	cursor_copy(&rest, &reader.header, sizeof(reader.header));
	cursor_bytes(&rest, reader.header.size - sizeof(reader.header));
	if (rest.failed || reader.header.magic != JITDUMP_MAGIC)
		return file->contents.size ? 0 : SIZE_MAX;
	file->counter_stamps = reader.header.flags & JITDUMP_COUNTER_STAMPS;
	file->first_stamp = reader.header.stamp;
	while (rest.left) {
		size_t offset = file->contents.size - rest.left;
		struct jitdump_prefix prefix;
		struct cursor body;

		cursor_copy(&rest, &prefix, sizeof(prefix));
		body = cursor_slice(&rest, prefix.size - sizeof(prefix));
		if (body.failed || !read_record(&reader, prefix.type, body, prefix.stamp))
			damage = MIN(damage, offset);
	}
	flat_map_clear(&reader.by_index);
	flat_map_clear(&reader.pending_lines);
	VECTOR_CLEAR(&reader.lines);
	return damage;
}

static bool is_printable(const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	return *text && text_equal(text, printable);
}

/* Gives the function's own script for what is left of its path, and "" for other rubbish. */
static const char *read_v8_path(struct cursor *entries, const char *script)
{
	size_t length = strlen(script);
	struct cursor whole = *entries;
	const char *written = cursor_bytes(&whole, length + 1), *path = cursor_text(entries);

	if (written && !written[length] &&
	    (!is_printable(path) ||
	     (length > V8_SPOILED_SIZE && (*path == '/') != (*script == '/') &&
	      text_equal(written + V8_SPOILED_SIZE, script + V8_SPOILED_SIZE)))) {
		*entries = whole;
		return script;
	}
	return is_printable(path) ? path : "";
}

struct source_place jitdump_find_line(const struct jit_code *code, uint64_t address)
{
	uint64_t wanted = code->lines_start + (address - code->start), best = code->lines_start;
	struct cursor entries = code->lines;
	struct source_place place = {0};
	const char *file = NULL;

	while (entries.left > LINE_ENTRY_FIXED_SIZE) {
		uint64_t start = cursor_u64(&entries);
		uint32_t line = cursor_u32(&entries);
		const char *path;

		cursor_u32(&entries); /* the column */
		path = code->script ? read_v8_path(&entries, code->script) : cursor_text(&entries);
		if (!text_equal(path, "\xff")) /* which means the previous one again */
			file = *path ? path : NULL;
		if (start <= wanted && start >= best) {
			place = (struct source_place){.file = file, .line = line};
			best = start;
		}
	}
	return place;
}
