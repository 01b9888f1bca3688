#include "daemon/runtimes/python/code_table.h"

#include "common/base/units.h"
#include "common/base/utf8.h"
#include "daemon/runtimes/python/layout.h"
#include "daemon/runtimes/python/line_table.h"

#define TABLE_BYTES_MAX (4 * MIB)
/* How Python writes the bytes of a path that are not UTF-8. */
#define ESCAPED_BYTE_FIRST 0xdc80
#define ESCAPED_BYTE_LAST 0xdcff

struct python_code {
	int32_t first_line;
	int32_t last_instruction; /* most frames are callers, which stay at one instruction */
	uint32_t last_line;
	uint16_t file, lines, lines_size; /* the first two are offsets in `texts` */
	uint8_t minor;
	bool lines_complete;
	char texts[]; /* the name, the file, the line table */
};

static void clear_codes(struct flat_map *codes)
{
	FLAT_MAP_EACH(slot, codes)
		free(slot->pointer);
	flat_map_clear(codes);
}

void code_table_clear(struct code_table *table)
{
	clear_codes(&table->current);
	clear_codes(&table->previous);
}

static void add_character(struct buffer *out, uint32_t character)
{
	if (!character || character > 0x10ffff)
		character = REPLACEMENT_CHARACTER;
	if (character >= ESCAPED_BYTE_FIRST && character <= ESCAPED_BYTE_LAST)
		buffer_add_char(out, (char)character);
	else
		buffer_add_utf8(out, character);
}

/* A string holds code points, all of one width. */
static void add_string(struct buffer *out, struct cursor characters, size_t width)
{
	while ((width == 1 || width == 2 || width == 4) && characters.left >= width) {
		uint32_t character = 0;

		cursor_copy(&characters, &character, width);
		add_character(out, character);
	}
	buffer_add_char(out, 0);
}

static uint32_t find_line(const struct python_code *code, int32_t instruction)
{
	struct cursor lines = cursor_over(code->texts + code->lines, code->lines_size);

	/* 3.9's table does not say where it ends. */
	if (code->minor == 9 && !code->lines_complete)
		return 0;
	return python_line_at(code->minor, lines, code->first_line, instruction);
}

static struct python_code *parse_code(const struct python_code_head *head, struct cursor rest,
				      size_t *ret_size)
{
	AUTO_CLEAR(buffer_clear) struct buffer out = {0};
	struct python_code code = {.first_line = head->first_line,
				   .lines_size = head->lines_size,
				   .minor = head->minor,
				   .lines_complete = head->lines_complete};

	buffer_add_zeros(&out, offsetof(struct python_code, texts));
	add_string(&out, cursor_slice(&rest, head->name_size), head->name_width);
	code.file = (uint16_t)(out.size - offsetof(struct python_code, texts));
	add_string(&out, cursor_slice(&rest, head->file_size), head->file_width);
	code.lines = (uint16_t)(out.size - offsetof(struct python_code, texts));
	if (rest.left != head->lines_size || rest.failed)
		return NULL;
	buffer_add(&out, rest.at, rest.left);
	memcpy(out.data, &code, offsetof(struct python_code, texts));

	struct python_code *parsed = xmemdup(out.data, out.size);

	parsed->last_line = find_line(parsed, 0);
	*ret_size = out.size;
	return parsed;
}

bool code_table_define(struct code_table *table, struct cursor definition)
{
	struct python_code_head head;
	struct python_code *code;
	size_t size;

	cursor_copy(&definition, &head, sizeof(head));
	if (definition.failed || head.name_size > PYTHON_NAME_MAX ||
	    head.file_size > PYTHON_FILE_MAX || flat_map_get(&table->current, head.key) ||
	    !(code = parse_code(&head, definition, &size)))
		return false;
	flat_map_put_pointer(&table->current, head.key, code);
	table->bytes += size + 2 * sizeof(struct flat_slot);
	if (table->bytes <= TABLE_BYTES_MAX)
		return false;
	clear_codes(&table->previous);
	*table = (struct code_table){.previous = table->current};
	return true;
}

struct language_frame code_table_frame(struct code_table *table, uint64_t key, int32_t instruction)
{
	struct python_code *code = flat_map_get_pointer(&table->current, key)
					   ?: flat_map_get_pointer(&table->previous, key);

	if (!code || !code->texts[0])
		return (struct language_frame){0};
	if (code->last_instruction != instruction) {
		code->last_instruction = instruction;
		code->last_line = find_line(code, instruction);
	}
	return (struct language_frame){
		.name = code->texts, .file = code->texts + code->file, .line = code->last_line};
}
