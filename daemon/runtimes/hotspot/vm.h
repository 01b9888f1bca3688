/* What is known of one running JVM, and one of its frames as the native walk has found it. */
#pragma once

#include "daemon/runtimes/hotspot/frame_extent.h"
#include "daemon/runtimes/hotspot/interpreter.h"
#include "daemon/runtimes/hotspot/methods.h"

#define STUB_RULES 128
#define KNOWN_EXTENTS 1024

enum vm_state {
	VM_UNREAD,   /* its tables have not been read */
	VM_STARTING, /* it has not generated its interpreter */
	VM_RUNNING,
	VM_UNSUPPORTED,
};

/* The result of following a stub's instructions from one address. */
struct stub_rule {
	uint64_t key;
	struct unwind_rule rule;
};

struct known_extent {
	uint64_t ip;
	uint32_t compile_id;
	struct frame_extent extent;
};

struct vm {
	enum vm_state state;
	uint64_t batch_began; /* of the batch for which it was last brought up to date */
	struct hotspot_layout layout;
	struct reuse_watch watch;
	struct interpreter interpreter;
	uint64_t call_stub_return; /* where a method returns to, if native code has called it */
	bool debug_non_safepoints;
	struct code_cache code;
	struct method_table methods;
	struct stub_rule stub_rules[STUB_RULES];
	struct known_extent extents[KNOWN_EXTENTS];
};

struct vm *vm_new(struct process_memory *memory);
void vm_free(struct vm *vm);
/* Takes it as far as it has come, once for each batch. An error says why it is not understood. */
struct error *vm_update(struct vm *vm, const struct exports *exports, uint64_t bias,
			uint64_t batch_began);
/* Of the blobs and methods that it has read, which can be read again. */
size_t vm_bytes(const struct vm *vm);
void vm_forget(struct vm *vm);

struct vm_frame {
	struct vm *vm;
	const struct runtime_sample *sample;
	size_t depth;
	uint64_t ip, sp;
	bool exact; /* the code stopped at `ip`, and made no call */
};

static inline struct vm_frame vm_frame_at(struct vm *vm, const struct runtime_sample *sample,
					  size_t depth)
{
	struct unwound_frame native = unwinder_frame(sample->walk, depth);

	return (struct vm_frame){.vm = vm,
				 .sample = sample,
				 .depth = depth,
				 .ip = native.ip,
				 .sp = native.sp,
				 .exact = native.exact};
}

static inline bool vm_frame_register(const struct vm_frame *frame, unsigned number, uint64_t *ret)
{
	return unwinder_read_register(frame->sample->walk, frame->depth, number, ret);
}

static inline bool vm_frame_stack(const struct vm_frame *frame, uint64_t address, uint64_t *ret)
{
	return unwinder_read_stack(frame->sample->walk, address, ret);
}

static inline struct blob *vm_frame_blob(const struct vm_frame *frame, uint64_t address)
{
	return code_cache_find(&frame->vm->code, &frame->vm->watch, address, frame->sample->taken);
}

static inline struct machine_code vm_instructions(struct vm *vm, struct blob *blob)
{
	return code_cache_instructions(&vm->code, vm->watch.memory, blob);
}
