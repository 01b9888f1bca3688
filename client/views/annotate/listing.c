#include "client/views/annotate/listing.h"

#include "common/base/file.h"
#include "common/base/text.h"

/* Lines without code are shown between lines with code that are at most this far apart. */
#define GAP_FILLED_MAX 12

static struct disassembler *disassembler_for(unsigned machine)
{
	if (machine != EM_X86_64 && machine != EM_386)
		return NULL;
	return disassembler_new(machine == EM_386 ? 32 : 64);
}

/* Goes through the code, and picks up again at any counted address that that steps over. */
static void list_instructions(struct symbols *symbols, const struct counted_location *counted,
			      const struct counted_location *last, struct listing *listing)
{
	AUTO_FREE struct disassembler *disassembler = NULL;
	uint64_t address = listing->entry->start, end = address;
	struct code_bytes code = {0};

	if (symbols_function_code(symbols, listing->entry, &code) &&
	    (disassembler = disassembler_for(symbols_machine(symbols, listing->entry))))
		end += MIN(code.size, listing->entry->size);
	while (address < end || counted <= last) {
		struct listed_instruction instruction = {0};

		if (counted <= last && (address >= end || counted->location->address <= address)) {
			instruction.location = counted->location;
			instruction.weight = counted->weight;
			address = counted++->location->address;
		} else {
			instruction.location =
				symbols_locate_near(symbols, listing->entry, address);
		}
		if (disassembler && address - code.address < code.size) {
			instruction.bytes = code.bytes + (address - code.address);
			disassemble(disassembler, instruction.bytes,
				    code.size - (address - code.address), address,
				    &instruction.text);
		}
		instruction.source = *symbols_frames(symbols, instruction.location).items;
		weight_add(&listing->weight, &instruction.weight);
		VECTOR_PUSH(&listing->instructions, instruction);
		address += MAX(instruction.text.size, 1U);
	}
}

static void name_targets(struct symbols *symbols, struct listing *listing)
{
	VECTOR_EACH(instruction, &listing->instructions) {
		uint64_t target = instruction->text.target;
		const struct location *location =
			target ? symbols_locate_near(symbols, listing->entry, target) : NULL;

		if (location && location->address == target && location->function->named)
			instruction->target = location;
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct listed_line *a = left, *b = right;

	return strcmp(a->file, b->file) ?: (a->line > b->line) - (a->line < b->line);
}

static void list_lines(struct symbols *symbols, const char *focus, struct listing *listing)
{
	VECTOR(struct listed_line) found = {0};

	VECTOR_EACH(instruction, &listing->instructions) {
		struct source_frames frames = symbols_frames(symbols, instruction->location);
		const struct source_frame *frame = frames.items;

		while (frame->inlined && !text_equal(frame->function->name, focus))
			frame++;
		if (frame->file && frame->line)
			VECTOR_PUSH(&found, (struct listed_line){frame->file, frame->line, NULL,
								 instruction->weight});
	}
	VECTOR_SORT(&found, compare_lines);
	VECTOR_EACH(line, &found) {
		bool near = line != found.items && line[-1].file == line->file &&
			    line->line - line[-1].line <= GAP_FILLED_MAX;

		if (!near)
			VECTOR_PUSH(&listing->lines,
				    (struct listed_line){line->file, line->line, NULL, {0}});
		for (uint32_t number = near ? line[-1].line : line->line; number < line->line;
		     number++)
			VECTOR_PUSH(&listing->lines,
				    (struct listed_line){line->file, number + 1, NULL, {0}});
		weight_add(&VECTOR_LAST(&listing->lines)->weight, &line->weight);
	}
	VECTOR_CLEAR(&found);
}

/* Fills the lines of one file, from `line` on. Returns the first line of the next file. */
static struct listed_line *read_source(struct symbols *symbols, struct listing *listing,
				       struct listed_line *line)
{
	const char *path = line->file;
	int fd = symbols_open_source(symbols, listing->entry->function->object, path);
	AUTO(fclose) FILE *source = fd < 0 ? NULL : fdopen(fd, "r");
	AUTO_FREE char *text = NULL;
	uint32_t number = 0;
	size_t capacity = 0;

	for (; line <= VECTOR_LAST(&listing->lines) && line->file == path; line++) {
		while (source && number < line->line && getline(&text, &capacity, source) >= 0)
			number++;
		if (text && number == line->line)
			line->text = xstrndup(text, strcspn(text, "\r\n"));
	}
	return line;
}

void listing_build(struct symbols *symbols, const struct counted_location *counted, size_t count,
		   const char *focus, struct listing *ret)
{
	*ret = (struct listing){
		.entry = symbols_locate_near(symbols, counted->location, counted->location->start)};
	list_instructions(symbols, counted, counted + count - 1, ret);
	name_targets(symbols, ret);
	list_lines(symbols, focus, ret);
	for (struct listed_line *line = ret->lines.items; line && line <= VECTOR_LAST(&ret->lines);)
		line = read_source(symbols, ret, line);
}

void listing_clear(struct listing *listing)
{
	VECTOR_EACH(line, &listing->lines)
		free(line->text);
	VECTOR_CLEAR(&listing->lines);
	VECTOR_CLEAR(&listing->instructions);
}
