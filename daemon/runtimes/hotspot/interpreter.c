#include "daemon/runtimes/hotspot/interpreter.h"

#include "common/base/text.h"
#include "common/base/units.h"

#define INTERPRETER_SIZE_MAX (2 * MIB)
#define CODELETS_MAX 1024
#define DESCRIPTION_SIZE 96

/* push rax; push rbp; mov rbp, rsp */
static const uint8_t frame_opening[] = {0x50, 0x55, 0x48, 0x8b, 0xec};
/* leave; pop rdx; mov rsp, rbx */
static const uint8_t frame_closing[] = {0xc9, 0x5a, 0x48, 0x8b, 0xe3};

static void add_entry(struct interpreter *interpreter, uint64_t offset, uint64_t size)
{
	const uint8_t *opening =
		memmem(interpreter->code + offset, size, frame_opening, sizeof(frame_opening));
	uint64_t push = opening ? (uint64_t)(opening + 1 - interpreter->code) : offset + size;

	VECTOR_PUSH(&interpreter->entries,
		    (struct method_entry){interpreter->start + offset, interpreter->start + push});
}

/* The codelet's last part passes an exception on to the caller. */
static void find_rethrow(struct interpreter *interpreter, uint64_t offset, uint64_t size)
{
	const uint8_t *at = interpreter->code + offset, *end = at + size;

	while ((at = memmem(at, (size_t)(end - at), frame_closing, sizeof(frame_closing)))) {
		interpreter->rethrow_start =
			interpreter->start + (uint64_t)(++at - interpreter->code);
		interpreter->rethrow_end = interpreter->start + offset + size;
	}
}

static void examine_codelet(struct interpreter *interpreter, const struct reuse_watch *watch,
			    uint64_t offset, uint64_t size)
{
	const struct hotspot_layout *layout = watch->layout;
	struct process_memory *memory = watch->memory;
	uint64_t codelet = interpreter->start + offset;
	uint64_t text =
		process_memory_u64(memory, codelet + layout->interpreter.codelet_description);
	char description[DESCRIPTION_SIZE];

	if ((int32_t)process_memory_u32(memory, codelet + layout->interpreter.codelet_bytecode) >=
	    0)
		return;
	process_memory_read_text(memory, text, description, sizeof(description));
	if (text_after(description, "method entry point"))
		add_entry(interpreter, offset, size);
	else if (text_after(description, "throw exception entrypoints"))
		find_rethrow(interpreter, offset, size);
}

/* It is a queue of codelets, whose limit is brought down to its end once it is complete. */
bool interpreter_open(struct interpreter *interpreter, const struct reuse_watch *watch)
{
	const struct hotspot_layout *layout = watch->layout;
	struct process_memory *memory = watch->memory;
	uint64_t queue = process_memory_u64(memory, layout->variable.interpreter);
	uint64_t start = process_memory_u64(memory, queue + layout->interpreter.buffer);
	uint64_t size = process_memory_u32(memory, queue + layout->interpreter.end);

	if (!size || size > INTERPRETER_SIZE_MAX ||
	    size != process_memory_u32(memory, queue + layout->interpreter.limit))
		return false;
	*interpreter = (struct interpreter){.start = start, .size = size, .code = xmalloc(size)};

	bool readable = process_memory_read(memory, start, interpreter->code, size);
	uint64_t offset = 0;

	for (size_t i = 0; readable && i < CODELETS_MAX && offset < size; i++) {
		uint64_t step = process_memory_u32(
			memory, start + offset + layout->interpreter.codelet_size);

		if (step <= size - offset)
			examine_codelet(interpreter, watch, offset, step);
		offset += step;
	}
	if (offset != size || !interpreter->entries.count)
		interpreter_clear(interpreter);
	return interpreter->size;
}

void interpreter_clear(struct interpreter *interpreter)
{
	free(interpreter->code);
	VECTOR_CLEAR(&interpreter->entries);
	*interpreter = (struct interpreter){0};
}

enum entry_phase interpreter_phase(const struct interpreter *interpreter, uint64_t address)
{
	VECTOR_EACH(entry, &interpreter->entries)
		if (address >= entry->start && address <= entry->push + 1)
			return address <= entry->push ? ENTRY_BEFORE_FRAME : ENTRY_RBP_PUSHED;
	return ENTRY_FRAME_LINKED;
}
