#include "client/views/script/flow_line.h"

#include "client/views/script/flow_words.h"
#include "client/views/script/output.h"
#include "common/base/units.h"

#include <inttypes.h>

#define INDENT_DEPTH_MAX 64
#define DURATION_WIDTH 15

#define ADD(out, literal) buffer_add(out, literal, sizeof(literal) - 1)

struct line_renderer {
	struct flow_words words;
	bool durations;
	struct buffer *out;

	/* Most lines start as the one before did. */
	struct buffer head;
	const struct line_label *head_label;
	uint64_t head_time;
};

static const char *const branch_names[] = {
	[STEP_ONWARD] = "end",	      [STEP_CONDITIONAL] = "jcc",   [STEP_JUMP] = "jmp",
	[STEP_INDIRECT_JUMP] = "jmp", [STEP_CALL] = "call",	    [STEP_RETURN] = "return",
	[STEP_FAR_CALL] = "syscall",  [STEP_FAR_RETURN] = "sysret", [STEP_INTERRUPT] = "interrupt",
	[STEP_ABORT] = "abort",	      [STEP_BEGIN] = "begin",
};

static const struct {
	const char *name, *remark;
} entries[] = {
	[ENTRY_CALL] = {"call", ""},
	[ENTRY_TAIL_CALL] = {"tail", " /* tail call */"},
	[ENTRY_SYSTEM_CALL] = {"syscall", " /* system call */"},
	[ENTRY_INTERRUPT] = {"interrupt", " /* interrupt */"},
	[ENTRY_SIGNAL] = {"signal", " /* signal */"},
	[ENTRY_FOUND] = {NULL, " /* call not seen */"},
	[ENTRY_CALLER] = {NULL, " /* caller of the above */"},
};

struct line_renderer *line_renderer_new(bool json, bool durations)
{
	struct line_renderer *renderer = NEW(struct line_renderer);

	renderer->words.json = json;
	renderer->durations = durations;
	return renderer;
}

void line_renderer_free(struct line_renderer *renderer)
{
	flow_words_clear(&renderer->words);
	buffer_clear(&renderer->head);
	free(renderer);
}

static inline void add_spaces(struct buffer *out, size_t count)
{
	memset(buffer_extend(out, count), ' ', count);
}

static inline void add_name(struct line_renderer *renderer, const char *text)
{
	const struct word *word = flow_words_name(&renderer->words, text);

	buffer_add(renderer->out, word->text, word->size);
}

static void add_json_id(struct buffer *out, const char *key, int32_t id)
{
	buffer_add_text(out, key);
	if (id < 0)
		ADD(out, "null");
	else
		output_add_decimal(out, (uint32_t)id, 0, ' ');
}

static void make_head(struct line_renderer *renderer, const struct line_label *label, uint64_t time)
{
	const struct word *name = flow_words_name(&renderer->words, label->name);
	struct buffer *head = &renderer->head;

	head->size = 0;
	if (renderer->words.json) {
		ADD(head, "\",\"time_ns\":");
		if (time)
			output_add_decimal(head, time, 0, ' ');
		else
			ADD(head, "null");
		add_json_id(head, ",\"cpu\":", label->cpu);
		add_json_id(head, ",\"pid\":", label->pid);
		add_json_id(head, ",\"tid\":", label->tid);
		ADD(head, ",\"comm\":");
		buffer_add(head, name->text, name->size);
		return;
	}
	add_spaces(head, TASK_NAME_SIZE - MIN(name->size, TASK_NAME_SIZE));
	buffer_add(head, name->text, name->size);
	buffer_add_char(head, ' ');
	output_add_signed(head, label->tid, 7);
	if (label->cpu >= 0) {
		ADD(head, " [");
		output_add_decimal(head, (uint32_t)label->cpu, 3, '0');
		buffer_add_char(head, ']');
	}
	if (time) {
		buffer_add_char(head, ' ');
		output_add_decimal(head, time / NS_PER_S, 5, ' ');
		buffer_add_char(head, '.');
		output_add_decimal(head, time % NS_PER_S, 9, '0');
	}
	ADD(head, ": ");
}

static inline void begin_line(struct line_renderer *renderer, const struct line_label *label,
			      uint64_t time, const char *type)
{
	if (label != renderer->head_label || time != renderer->head_time) {
		make_head(renderer, label, time);
		renderer->head_label = label;
		renderer->head_time = time;
	}
	if (renderer->words.json) {
		ADD(renderer->out, "{\"type\":\"");
		buffer_add_text(renderer->out, type);
	}
	buffer_add(renderer->out, renderer->head.data, renderer->head.size);
}

static void end_line(struct line_renderer *renderer)
{
	if (renderer->words.json)
		buffer_add_char(renderer->out, '}');
	buffer_add_char(renderer->out, '\n');
}

/* "401a2b main+0x1b (program)", or "- [untraced]" without a block. */
static void add_place(struct line_renderer *renderer, const struct block *block, uint64_t address,
		      unsigned offset)
{
	struct buffer *out = renderer->out;

	if (!block) {
		ADD(out, "               - [untraced]");
		return;
	}

	const struct location *location = block->location;

	output_add_hex(out, address + offset, 16);
	buffer_add_char(out, ' ');
	add_name(renderer, location->function->name);
	if (block->bounded || offset) {
		ADD(out, "+0x");
		output_add_hex(out,
			       (block->bounded ? location->address - location->start : 0) + offset,
			       0);
	}
	ADD(out, " (");
	add_name(renderer, location->function->object->name);
	buffer_add_char(out, ')');
}

struct place_keys {
	const char *address, *symbol, *module;
};

static const struct place_keys source_keys = {",\"ip\":", ",\"symbol\":", ",\"module\":"};
static const struct place_keys target_keys = {",\"to\":", ",\"to_symbol\":", ",\"to_module\":"};

static void add_json_place(struct line_renderer *renderer, const struct place_keys *keys,
			   const struct location *location, uint64_t address)
{
	struct buffer *out = renderer->out;

	buffer_add_text(out, keys->address);
	if (location || address) {
		ADD(out, "\"0x");
		output_add_hex(out, address, 0);
		buffer_add_char(out, '"');
	} else {
		ADD(out, "null");
	}
	buffer_add_text(out, keys->symbol);
	if (location)
		add_name(renderer, location->function->name);
	else
		ADD(out, "null");
	buffer_add_text(out, keys->module);
	if (location)
		add_name(renderer, location->function->object->name);
	else
		ADD(out, "null");
}

static const struct location *location_of(const struct block *block)
{
	return block ? block->location : NULL;
}

/* `source` names the step's own address; NULL leaves that to its block. */
static void add_json_places(struct line_renderer *renderer, const struct step *step,
			    const struct location *source)
{
	add_json_place(renderer, &source_keys, source ? source : location_of(step->block),
		       step->address + step_offset(step));
	add_json_place(renderer, &target_keys, location_of(step->target),
		       step->target ? step->to : 0);
}

static void add_instructions(struct line_renderer *renderer, const struct line_label *label,
			     const struct step *step)
{
	const struct word *const *listing =
		flow_words_listing(&renderer->words, step->block, step->address);
	unsigned offset = 0;

	for (size_t i = 0; i < step->instructions; i++) {
		begin_line(renderer, label, step->time, "instruction");
		if (renderer->words.json) {
			add_json_place(renderer, &source_keys, step->block->location,
				       step->address + offset);
			ADD(renderer->out,
			    ",\"to\":null,\"to_symbol\":null,\"message\":null,\"instruction\":");
		} else {
			add_place(renderer, step->block, step->address, offset);
			ADD(renderer->out, "  ");
		}
		buffer_add(renderer->out, listing[i]->text, listing[i]->size);
		end_line(renderer);
		offset += block_instruction_size(step->block, i);
	}
}

static void add_branch(struct line_renderer *renderer, const struct line_label *label,
		       const struct step *step)
{
	const char *name = branch_names[step->kind];
	struct buffer *out = renderer->out;

	begin_line(renderer, label, step->time, "branch");
	if (renderer->words.json) {
		add_json_places(renderer, step, NULL);
		ADD(out, ",\"message\":null,\"kind\":\"");
		buffer_add_text(out, name);
		buffer_add_char(out, '"');
	} else {
		buffer_add_text(out, name);
		add_spaces(out, sizeof("interrupt") - strlen(name));
		add_place(renderer, step->block, step->address, step_offset(step));
		ADD(out, " => ");
		add_place(renderer, step->target, step->to, 0);
	}
	end_line(renderer);
}

static void add_indent(struct line_renderer *renderer, const struct flow_line *line)
{
	struct buffer *out = renderer->out;

	if (line->step.time && (line->kind == LINE_LEAVE || line->kind == LINE_LEAF)) {
		output_add_decimal(out, line->duration / NS_PER_US,
				   DURATION_WIDTH - sizeof(".000 us") + 1, ' ');
		buffer_add_char(out, '.');
		output_add_decimal(out, line->duration % NS_PER_US, 3, '0');
		ADD(out, " us");
	} else if (line->step.time) {
		add_spaces(out, DURATION_WIDTH);
	}
	add_spaces(out, 2 + 2 * MIN(line->depth, INDENT_DEPTH_MAX));
	if (line->depth > INDENT_DEPTH_MAX)
		buffer_printf(out, "[%" PRIu32 "] ", line->depth);
}

static void add_frame_text(struct line_renderer *renderer, const struct flow_line *line)
{
	struct buffer *out = renderer->out;

	add_indent(renderer, line);
	if (line->kind == LINE_LEAVE)
		ADD(out, "} ");
	add_name(renderer, line->function->function->name);
	if (line->kind == LINE_ENTER)
		ADD(out, "() {");
	else if (line->kind == LINE_LEAF)
		ADD(out, "();");
	if (line->kind != LINE_LEAVE && line->entry != ENTRY_CALL)
		buffer_add_text(out, entries[line->entry].remark);
}

static void add_frame_json(struct line_renderer *renderer, const struct flow_line *line)
{
	struct buffer *out = renderer->out;

	add_json_places(renderer, &line->step, line->kind == LINE_LEAVE ? line->function : NULL);
	ADD(out, ",\"message\":null,\"depth\":");
	output_add_decimal(out, line->depth, 0, ' ');
	if (line->kind == LINE_ENTER) {
		ADD(out, ",\"kind\":\"");
		buffer_add_text(out, entries[line->entry].name);
		buffer_add_char(out, '"');
	} else if (line->step.time) {
		ADD(out, ",\"duration_ns\":");
		output_add_decimal(out, line->duration, 0, ' ');
	} else {
		ADD(out, ",\"duration_ns\":null");
	}
}

static void add_power_json(const struct power_event *event, struct buffer *out)
{
	const struct power_format *format = power_format_of(event);

	buffer_printf(out, ",\"kind\":\"%s\"", format->name);
	for (size_t i = 0; i < POWER_FIELDS_MAX && format->fields[i]; i++)
		buffer_printf(out, ",\"%s\":%u", format->fields[i], event->values[i]);
}

static void add_note(struct line_renderer *renderer, const struct line_label *label,
		     const struct flow_line *line)
{
	const struct step *step = &line->step;
	const char *type = step_note_type(step);
	AUTO_CLEAR(buffer_clear) struct buffer message = {0};
	struct buffer *out = renderer->out;

	if (step->kind == STEP_ERROR)
		step_describe_error(step, &message);
	else if (step->kind == STEP_POWER)
		power_event_describe(&step->power, &message);
	else
		buffer_printf(&message, "0x%" PRIx64, step->value);
	begin_line(renderer, label, step->time, type);
	if (renderer->words.json) {
		add_json_places(renderer, step, NULL);
		ADD(out, ",\"message\":");
		flow_words_escape(&renderer->words, buffer_text(&message), out);
		if (step->kind == STEP_PTWRITE)
			buffer_printf(out, ",\"value\":\"0x%" PRIx64 "\"", step->value);
		else if (step->kind == STEP_POWER)
			add_power_json(&step->power, out);
	} else {
		if (renderer->durations)
			add_indent(renderer, line);
		buffer_add_text(out, type);
		if (step->block || step->kind == STEP_ERROR)
			buffer_add_char(out, ' ');
		if (step->block)
			add_place(renderer, step->block, step->address, step_offset(step));
		else if (step->kind == STEP_ERROR)
			output_add_hex(out, step->address, 16);
		ADD(out, ": ");
		flow_words_escape(&renderer->words, buffer_text(&message), out);
	}
	end_line(renderer);
}

void line_renderer_add(struct line_renderer *renderer, const struct line_batch *batch,
		       struct buffer *out)
{
	renderer->out = out;
	renderer->head_label = NULL;
	if (!batch->labels.items)
		return;
	VECTOR_EACH(line, &batch->lines) {
		const struct line_label *label = &batch->labels.items[line->label];

		if (line->kind == LINE_INSTRUCTIONS) {
			add_instructions(renderer, label, &line->step);
		} else if (line->kind == LINE_BRANCH) {
			add_branch(renderer, label, &line->step);
		} else if (line->kind == LINE_NOTE) {
			add_note(renderer, label, line);
		} else {
			begin_line(renderer, label, line->step.time,
				   line->kind == LINE_ENTER ? "call" : "return");
			if (renderer->words.json)
				add_frame_json(renderer, line);
			else
				add_frame_text(renderer, line);
			end_line(renderer);
		}
	}
}
