#include "daemon/runtimes/hotspot/java_frames.h"

#include "daemon/runtimes/hotspot/callers.h"

#define NO_BYTECODE UINT32_MAX

static const struct java_method *find_method(const struct vm_frame *frame, uint64_t address)
{
	return method_table_find(&frame->vm->methods, &frame->vm->watch, address,
				 frame->sample->taken);
}

static const struct java_method *find_compiled_method(const struct vm_frame *frame,
						      const struct blob *blob, uint64_t address)
{
	struct vm *vm = frame->vm;

	if (blob->tenancy.unloaded != vm->watch.latest_unloaded || vm->watch.ended)
		return find_method(frame, address);
	return method_table_find_held(&vm->methods, &vm->watch, address, frame->sample->taken);
}

static struct language_frame describe(const struct vm_frame *frame,
				      const struct java_method *method, uint64_t index)
{
	return java_method_frame(method, frame->vm->layout.major_version, (uint32_t)index);
}

/* The caller passes the method in rbx, and it stays there until the frame has it. */
static struct language_frame describe_entered(const struct vm_frame *frame, uint64_t rbp)
{
	uint64_t slot = rbp + (uint64_t)INTERPRETED_METHOD, address;
	bool found = rbp && slot >= frame->sp ? vm_frame_stack(frame, slot, &address)
					      : vm_frame_register(frame, RBX, &address);

	return describe(frame, found ? find_method(frame, address) : NULL, 0);
}

/*
 * A running method has its bytecode pointer in r13, and saves it in its frame before a call. That
 * it points into the method's bytecodes shows that the frame is real.
 */
static struct language_frame describe_interpreted(const struct vm_frame *frame, bool innermost)
{
	uint64_t rbp, address, saved, current;

	if (frame->exact &&
	    interpreter_phase(&frame->vm->interpreter, frame->ip) != ENTRY_FRAME_LINKED)
		return describe_entered(frame, 0);
	if (!vm_frame_register(frame, RBP, &rbp) || rbp < frame->sp)
		return (struct language_frame){0};
	if (frame->exact && rbp + (uint64_t)INTERPRETED_BYTECODE < frame->sp)
		return describe_entered(frame, rbp);
	if (!vm_frame_stack(frame, rbp + (uint64_t)INTERPRETED_METHOD, &address) ||
	    !vm_frame_stack(frame, rbp + (uint64_t)INTERPRETED_BYTECODE, &saved))
		return (struct language_frame){0};

	const struct java_method *method = find_method(frame, address);

	/* A native method has no bytecodes, and a pointer that is 0 or where they would be. */
	if (method && !method->bytecode_size && (!saved || saved == method->bytecodes))
		return describe(frame, method, NO_BYTECODE);
	if (!method || saved - method->bytecodes >= method->bytecode_size)
		return (struct language_frame){0};
	if (!innermost || !vm_frame_register(frame, R13, &current) ||
	    current - method->bytecodes >= method->bytecode_size)
		current = saved;
	return describe(frame, method, current - method->bytecodes);
}

/* NULL where only the method that was compiled is known. */
static const struct scope *find_scope(const struct vm_frame *frame, struct blob *blob)
{
	uint64_t ip = frame->ip;

	if (!frame->exact && blob_is_deopt_handler(blob, ip) &&
	    !vm_frame_stack(frame, frame->sp + (uint64_t)blob->original_pc, &ip))
		return NULL;
	if (ip < blob->frame_complete || ip >= blob->stubs)
		return NULL;

	uint64_t offset = ip - blob->start;
	const struct scope *scope = frame->exact ? NULL : scope_at_safepoint(&blob->scopes, offset);

	if (scope)
		return scope;
	if (frame->vm->debug_non_safepoints)
		return scope_of_instruction(&blob->scopes, offset - !frame->exact);

	struct machine_code code = vm_instructions(frame->vm, blob);

	return scope_around(&blob->scopes, &code, offset - !frame->exact);
}

static void add_compiled(const struct vm_frame *frame, struct blob *blob)
{
	const struct scope *scope = find_scope(frame, blob);
	struct language_frame described;

	for (; scope && scope->caller; scope = scope_caller(&blob->scopes, scope)) {
		described = describe(frame, find_compiled_method(frame, blob, scope->method),
				     scope->index);
		described.inlined = true;
		runtime_add_frame(frame->sample, frame->depth, &described);
	}

	uint32_t index = frame->ip < blob->frame_complete ? 0 : NO_BYTECODE;

	described = describe(frame, find_compiled_method(frame, blob, blob->method),
			     scope ? scope->index : index);
	described.compiled = true;
	runtime_add_frame(frame->sample, frame->depth, &described);
}

static void add_stub(const struct vm_frame *frame, const char *name)
{
	runtime_add_frame(frame->sample, frame->depth,
			  &(struct language_frame){.name = name, .compiled = true});
}

void hotspot_add_frames(const struct vm_frame *frame, bool innermost)
{
	if (frame->ip == frame->vm->call_stub_return)
		return;
	if (interpreter_contains(&frame->vm->interpreter, frame->ip)) {
		struct language_frame described =
			hotspot_is_returning(frame)
				? (struct language_frame){.name = "Interpreter", .compiled = true}
				: describe_interpreted(frame, innermost);

		runtime_add_frame(frame->sample, frame->depth, &described);
		return;
	}

	struct blob *blob = vm_frame_blob(frame, frame->ip);

	if (!blob)
		add_stub(frame, NULL);
	else if (!blob_is_nmethod(blob))
		add_stub(frame, blob->name);
	else if (frame->exact && blob->frame_size && frame->ip >= blob->stubs)
		add_stub(frame, "nmethod stubs");
	else
		add_compiled(frame, blob);
}
