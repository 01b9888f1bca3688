/* A listing, for people and as JSON. */
#include "client/views/annotate/listing.h"

#include "client/terminal/terminal.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define TAB_WIDTH 8
#define INSTRUCTION_WIDTH 44

static void print_text(enum colour colour, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	printf("%s%s%s", terminal_colour(colour), printable, terminal_colour(COLOUR_NONE));
}

static void print_count(const struct listing *listing, const struct weight *weight)
{
	int width = snprintf(NULL, 0, "%" PRIu64, listing->weight.count);
	double percent = amount_percent(weight->value, listing->weight.value);
	enum colour colour = percent >= 5     ? COLOUR_RED
			     : percent >= 0.5 ? COLOUR_YELLOW
					      : COLOUR_NONE;

	if (weight->count || weight->value)
		printf("%s%*" PRIu64 " %6.2f%%%s  ", terminal_colour(colour), width, weight->count,
		       percent, terminal_colour(COLOUR_NONE));
	else
		printf("%*s", width + 10, "");
}

static void print_source(const char *text)
{
	AUTO_CLEAR(buffer_clear) struct buffer line = {0};

	for (const char *at = text; *at; at++)
		do
			buffer_add_char(&line, *at == '\t' ? ' ' : *at);
		while (*at == '\t' && line.size % TAB_WIDTH);
	print_text(COLOUR_NONE, buffer_text(&line));
}

static void print_lines(const struct listing *listing)
{
	VECTOR_EACH(line, &listing->lines) {
		if (line == listing->lines.items || line[-1].file != line->file) {
			putchar('\n');
			print_text(COLOUR_CYAN, line->file);
			puts(line->text ? "" : " (not found)");
		} else if (line->text && line[-1].line + 1 != line->line) {
			print_count(listing, &(struct weight){0});
			puts("  ...");
		}
		if (!line->text && !line->weight.count && !line->weight.value)
			continue;
		print_count(listing, &line->weight);
		printf("%s%5" PRIu32 "%s  ", terminal_colour(COLOUR_DIM), line->line,
		       terminal_colour(COLOUR_NONE));
		print_source(line->text ?: "");
		putchar('\n');
	}
}

static char *instruction_text(const struct listing *listing,
			      const struct listed_instruction *instruction)
{
	const struct location *target = instruction->target;
	struct buffer text = {0};

	buffer_add_text(&text, instruction->text.text);
	if (target) {
		buffer_printf(&text, " <%s",
			      target->start == listing->entry->start ? "" : target->function->name);
		if (target->address != target->start || target->start == listing->entry->start)
			buffer_printf(&text, "+0x%" PRIx64, target->address - target->start);
		buffer_add_char(&text, '>');
	}
	return buffer_take(&text);
}

static void print_instructions(const struct listing *listing)
{
	struct source_frame shown = {0};

	putchar('\n');
	if (!listing->instructions.items->bytes)
		puts("No disassembly: the code is missing, or is not for x86.");
	VECTOR_EACH(instruction, &listing->instructions) {
		const struct source_frame *source = &instruction->source;
		AUTO_FREE char *text = instruction_text(listing, instruction);

		print_count(listing, &instruction->weight);
		printf("%s%8" PRIx64 "%s  ", terminal_colour(COLOUR_DIM),
		       instruction->location->address, terminal_colour(COLOUR_NONE));
		print_text(COLOUR_NONE, text);
		if (source->file && (source->file != shown.file || source->line != shown.line)) {
			AUTO_FREE char *place = xasprintf(
				"%*s  %s:%" PRIu32 "%s%s",
				MAX(INSTRUCTION_WIDTH - (int)strlen(text), 0), "",
				basename(source->file), source->line, source->inlined ? " in " : "",
				source->inlined ? source->function->name : "");

			print_text(COLOUR_CYAN, place);
		}
		shown = *source;
		putchar('\n');
	}
}

void listing_print(const struct listing *listing, const struct listing_scale *scale,
		   const char *group)
{
	AUTO_FREE char *amount = measure_describe(scale->measure, listing->weight.value);

	print_text(COLOUR_BOLD, listing->entry->function->name);
	fputs(" in ", stdout);
	print_text(COLOUR_NONE, listing->entry->function->object->path);
	print_text(COLOUR_BOLD, group ?: "");
	printf(": %" PRIu64 " %s, %.2f%% of all", listing->weight.count, scale->count->name,
	       amount_percent(listing->weight.value, scale->whole));
	if (scale->measure != scale->count) {
		fputs(", ", stdout);
		print_text(COLOUR_NONE, amount);
	}
	putchar('\n');
	print_lines(listing);
	print_instructions(listing);
}

static void set_address(struct json_object *object, const char *key, uint64_t address)
{
	AUTO_FREE char *text = xasprintf("0x%" PRIx64, address);

	json_set_text(object, key, text);
}

static struct json_object *new_row(const char *file, uint32_t line, const char *text,
				   const struct weight *weight)
{
	struct json_object *row = json_object_new_object();

	json_set_u64(row, "count", weight->count);
	json_set_amount(row, "value", weight->value);
	json_set_text(row, "text", text);
	json_set_text(row, "file", file);
	json_set(row, "line", line ? json_object_new_int64(line) : NULL);
	return row;
}

static struct json_object *instruction_json(const struct listing *listing,
					    const struct listed_instruction *instruction)
{
	AUTO_FREE char *text = instruction->bytes ? instruction_text(listing, instruction) : NULL;
	struct json_object *row = new_row(instruction->source.file, instruction->source.line, text,
					  &instruction->weight);
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {0};

	for (size_t i = 0; instruction->bytes && i < instruction->text.size; i++)
		buffer_printf(&bytes, "%02x", instruction->bytes[i]);
	set_address(row, "address", instruction->location->address);
	json_set_text(row, "bytes", bytes.size ? buffer_text(&bytes) : NULL);
	return row;
}

struct json_object *listing_json(const struct listing *listing)
{
	struct json_object *lines = json_object_new_array(),
			   *instructions = json_object_new_array();
	const struct code_object *object = listing->entry->function->object;
	struct json_object *function = json_object_new_object();
	struct build_id_text id = build_id_format(&object->build_id);

	VECTOR_EACH(line, &listing->lines)
		json_object_array_add(lines,
				      new_row(line->file, line->line, line->text, &line->weight));
	VECTOR_EACH(instruction, &listing->instructions)
		json_object_array_add(instructions, instruction_json(listing, instruction));
	json_set_text(function, "name", listing->entry->function->name);
	json_set_text(function, "module", object->name);
	json_set_text(function, "path", object->path);
	json_set_text(function, "build_id", object->build_id.size ? id.text : NULL);
	set_address(function, "address", listing->entry->start);
	json_set_u64(function, "count", listing->weight.count);
	json_set_amount(function, "value", listing->weight.value);
	json_set(function, "lines", lines);
	json_set(function, "instructions", instructions);
	return function;
}
