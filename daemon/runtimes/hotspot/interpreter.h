/* HotSpot's interpreter, which the VM generates as it starts, and the frames that it builds. */
#pragma once

#include "common/unwind/x86_code.h"
#include "daemon/runtimes/hotspot/reuse.h"

/* Bytes from a frame's rbp, in the order in which they are pushed. */
#define INTERPRETED_CALLER_SP (-8)
#define INTERPRETED_METHOD (-24)
#define INTERPRETED_BYTECODE (-64)

/* The code by which one kind of method is entered, up to its `push rbp` if it makes a frame. */
struct method_entry {
	uint64_t start, push;
};

/* All zeros is empty. */
struct interpreter {
	uint64_t start, size;
	uint8_t *code;
	VECTOR(struct method_entry) entries;
	uint64_t rethrow_start, rethrow_end;
};

/* Where an instruction stands in the making of its method's frame. */
enum entry_phase {
	ENTRY_BEFORE_FRAME, /* the return address is on top of the stack, or in rax */
	ENTRY_RBP_PUSHED,
	ENTRY_FRAME_LINKED, /* rbp leads to the frame, whose slots may not all be there yet */
};

/* False if the VM has not finished generating it. */
bool interpreter_open(struct interpreter *interpreter, const struct reuse_watch *watch);
void interpreter_clear(struct interpreter *interpreter);
enum entry_phase interpreter_phase(const struct interpreter *interpreter, uint64_t address);

static inline bool interpreter_contains(const struct interpreter *interpreter, uint64_t address)
{
	return address - interpreter->start < interpreter->size;
}

/* An exception has left a method: its frame is gone, and the caller's handler is being sought. */
static inline bool interpreter_is_rethrowing(const struct interpreter *interpreter,
					     uint64_t address)
{
	return address >= interpreter->rethrow_start && address < interpreter->rethrow_end;
}
