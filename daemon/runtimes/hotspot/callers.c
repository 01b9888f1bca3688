#include "daemon/runtimes/hotspot/callers.h"

#include "common/base/text.h"
#include "common/unwind/x86_analysis.h"

#define WORD 8
#define STACK_ALIGNMENT 16
#define FRAME_SIZE_MAX INT16_MAX
/* In instructions. */
#define RETURN_LOOKAHEAD 6
#define ADAPTER_LOOKAHEAD 1024
#define ENTRY_BARRIER_COOKIE UINT64_MAX
#define CALL_STUB_RBX (-7 * WORD) /* from its rbp; r12 to r15 lie below */

static const struct unwind_rule unknown = {.kind = RULE_UNKNOWN};

/* The caller's stack pointer, and where its other registers are now. */
struct exit {
	uint64_t sp;
	struct symbolic_value return_address, rbp;
};

static struct symbolic_value stack_slot(int64_t offset)
{
	return (struct symbolic_value){PLACE_MEMORY, RSP, (int32_t)offset};
}

static bool evaluate(const struct vm_frame *frame, struct symbolic_value value, uint64_t *ret)
{
	if (value.kind == PLACE_LOST || !vm_frame_register(frame, value.base, ret))
		return false;
	*ret += (uint64_t)value.offset;
	return value.kind == PLACE_VALUE || vm_frame_stack(frame, *ret, ret);
}

static bool follows_call(const struct machine_code *code, uint64_t offset)
{
	/* To an address, to a register, and through a register with a small offset. */
	static const uint8_t sizes[] = {5, 2, 3};
	struct x86_instruction call;

	for (size_t i = 0; i < sizeof(sizes); i++)
		if (x86_decode(code, offset - sizes[i], &call) && call.next == offset &&
		    call.info.mnemonic == ZYDIS_MNEMONIC_CALL)
			return true;
	return false;
}

static bool is_linked_by_rbp(const struct vm *vm, uint64_t address)
{
	return address == vm->call_stub_return || interpreter_contains(&vm->interpreter, address);
}

/*
 * An address whose blob is uncertain passes only for a frame that is certain. It then ends the
 * stack as an unknown frame.
 */
static bool is_return_address(const struct vm_frame *frame, uint64_t address, bool certain)
{
	if (is_linked_by_rbp(frame->vm, address))
		return true;

	struct blob *blob = vm_frame_blob(frame, address);

	if (!blob)
		return certain && code_cache_contains(&frame->vm->code, address);
	if (scope_at_safepoint(&blob->scopes, address - blob->start) ||
	    blob_is_deopt_handler(blob, address))
		return true;

	struct machine_code code = vm_instructions(frame->vm, blob);

	return follows_call(&code, address - blob->start);
}

static bool holds_return_address(const struct vm_frame *frame, struct symbolic_value value,
				 uint64_t *ret)
{
	return evaluate(frame, value, ret) && is_return_address(frame, *ret, false);
}

static void set_place(struct unwind_rule *rule, unsigned number, struct symbolic_value value)
{
	if (!symbolic_equal(value, symbolic_register(number, 0)))
		rule_set_place(rule, number, value.kind, value.base, value.offset);
}

/*
 * Generated code preserves no register but rbp. A return address past the end of the sample's
 * memory is left to the walk, which says why it is missing.
 */
static struct unwind_rule rule_for_exit(const struct vm_frame *frame, struct exit exit)
{
	uint64_t distance = exit.sp - frame->sp, address;
	struct unwind_rule rule = {
		.kind = RULE_STEP, .cfa_base = RSP, .cfa_offset = (int32_t)distance};

	if (distance + FRAME_SIZE_MAX > 2 * (uint64_t)FRAME_SIZE_MAX ||
	    (!frame->exact && rule.cfa_offset <= 0) ||
	    (evaluate(frame, exit.return_address, &address) &&
	     !is_return_address(frame, address, !frame->exact)))
		return unknown;
	set_place(&rule, RIP, exit.return_address);
	set_place(&rule, RBP, exit.rbp);
	rule_set_place(&rule, RBX, PLACE_LOST, 0, 0);
	for (unsigned number = R12; number <= R15; number++)
		rule_set_place(&rule, number, PLACE_LOST, 0, 0);
	return rule;
}

static struct unwind_rule leave_without_frame(const struct vm_frame *frame)
{
	return rule_for_exit(
		frame, (struct exit){frame->sp + WORD, stack_slot(0), symbolic_register(RBP, 0)});
}

/* The frame ends at `end` bytes from the stack pointer, with the caller's rbp at its top. */
static struct unwind_rule leave_by_size(const struct vm_frame *frame, int64_t end)
{
	return rule_for_exit(frame, (struct exit){frame->sp + (uint64_t)end, stack_slot(end - WORD),
						  stack_slot(end - 2 * WORD)});
}

/* For the state at a return, or at a jump that stands for one. */
static struct unwind_rule leave_as_returning(const struct vm_frame *frame,
					     const struct symbolic_state *state)
{
	struct exit exit = {.return_address = symbolic_load(state, state->registers[RSP]),
			    .rbp = state->registers[RBP]};

	if (!evaluate(frame, state->registers[RSP], &exit.sp))
		return unknown;
	exit.sp += WORD;
	return rule_for_exit(frame, exit);
}

static struct unwind_rule leave_compiled(const struct vm_frame *frame, struct blob *blob)
{
	if (!frame->exact && (scope_at_safepoint(&blob->scopes, frame->ip - blob->start) ||
			      blob_is_deopt_handler(blob, frame->ip)))
		return leave_by_size(frame, blob->frame_size);
	if (frame->exact &&
	    (!blob->frame_size || frame->ip <= blob->verified_entry || frame->ip >= blob->stubs))
		return leave_without_frame(frame);

	struct known_extent *known = &frame->vm->extents[hash_u64(frame->ip) % KNOWN_EXTENTS];

	if (known->ip != frame->ip || known->compile_id != blob->compile_id) {
		struct machine_code code = vm_instructions(frame->vm, blob);

		*known = (struct known_extent){frame->ip, blob->compile_id,
					       frame_extent_find(blob, &code, frame->ip)};
	}

	struct frame_extent extent = known->extent;
	struct exit exit = {.return_address = extent.top, .rbp = extent.rbp};

	/* A native method's wrapper ends by way of rbp, but does not move its stack pointer. */
	if (!frame->exact && extent.top.kind == PLACE_VALUE && extent.top.base != RSP)
		return leave_by_size(frame, blob->frame_size);
	if (extent.top.kind != PLACE_VALUE || !evaluate(frame, extent.top, &exit.sp))
		return unknown;
	exit.sp += WORD;
	/* Between an epilogue and a jump to a stub, only the stack's alignment shows the
	 * difference. */
	if (exit.sp % STACK_ALIGNMENT)
		return frame->exact && exit.sp == frame->sp + blob->frame_size
			       ? leave_without_frame(frame)
			       : unknown;
	exit.return_address.kind = PLACE_MEMORY;
	return rule_for_exit(frame, exit);
}

/*
 * On the way into the interpreter, the return address is held in rax while the arguments and
 * locals are laid out, and r13 has the stack pointer of a compiled caller.
 */
static struct unwind_rule leave_entry(const struct vm_frame *frame,
				      struct symbolic_value return_address,
				      struct symbolic_value caller_sp)
{
	struct exit exit = {frame->sp + WORD, return_address, symbolic_register(RBP, 0)};
	uint64_t address;

	if (return_address.kind == PLACE_LOST)
		exit.return_address =
			holds_return_address(frame, symbolic_register(RAX, 0), &address)
				? symbolic_register(RAX, 0)
				: stack_slot(0);
	if (!evaluate(frame, exit.return_address, &address) ||
	    (!is_linked_by_rbp(frame->vm, address) && !evaluate(frame, caller_sp, &exit.sp)))
		return unknown;
	return rule_for_exit(frame, exit);
}

/* An adapter moves the arguments between the conventions of compiled and interpreted code. */
static struct unwind_rule leave_adapter(const struct vm_frame *frame, struct blob *blob)
{
	struct machine_code code = vm_instructions(frame->vm, blob);
	struct trail trail = trail_from(&code, frame->ip - blob->start, ADAPTER_LOOKAHEAD);
	struct symbolic_value popped = {.kind = PLACE_LOST}, r13 = trail.state.registers[R13];

	while (trail_next(&trail)) {
		/* Around its call of the VM, it saves and restores every register. */
		if (trail.state.registers[R13].kind == PLACE_VALUE)
			r13 = trail.state.registers[R13];
		trail.state.registers[R13] = r13;
		if (trail_is_at(&trail, ZYDIS_MNEMONIC_POP) && trail_operand(&trail) == RAX)
			popped = symbolic_load(&trail.state, trail.state.registers[RSP]);
		if (trail_leaves(&trail))
			return trail.instruction.direct ? leave_as_returning(frame, &trail.state)
							: leave_entry(frame, popped, r13);
	}
	return unknown;
}

/* The interpreter returns with `leave; pop X; mov rsp, Y; jmp X`. This is for after `leave`. */
static bool find_return(const struct vm_frame *frame, struct exit *ret)
{
	const struct interpreter *interpreter = &frame->vm->interpreter;
	struct machine_code code = x86_code_over(cursor_over(interpreter->code, interpreter->size));
	struct trail trail = trail_from(&code, frame->ip - interpreter->start, RETURN_LOOKAHEAD);
	uint64_t address;

	while (trail_next(&trail) && !trail_is_at(&trail, ZYDIS_MNEMONIC_LEAVE) &&
	       !trail_is_at(&trail, ZYDIS_MNEMONIC_CALL))
		if (trail_leaves(&trail) && !trail.instruction.direct &&
		    trail_operand(&trail) >= 0) {
			ret->return_address = trail.state.registers[trail_operand(&trail)];
			ret->rbp = trail.state.registers[RBP];
			return holds_return_address(frame, ret->return_address, &address) &&
			       evaluate(frame, trail.state.registers[RSP], &ret->sp);
		}
	return false;
}

bool hotspot_is_returning(const struct vm_frame *frame)
{
	struct exit exit;

	return interpreter_is_rethrowing(&frame->vm->interpreter, frame->ip) ||
	       (frame->exact && find_return(frame, &exit));
}

/* The offset of the frame record from the stack pointer. */
static bool find_record(const struct vm_frame *frame, int64_t *ret)
{
	uint64_t rbp;

	if (!vm_frame_register(frame, RBP, &rbp) || rbp - frame->sp > FRAME_SIZE_MAX)
		return false;
	*ret = (int64_t)(rbp - frame->sp);
	return true;
}

static struct unwind_rule leave_interpreted(const struct vm_frame *frame)
{
	enum entry_phase phase = frame->exact
					 ? interpreter_phase(&frame->vm->interpreter, frame->ip)
					 : ENTRY_FRAME_LINKED;
	struct exit exit;
	int64_t record = 0;

	if (interpreter_is_rethrowing(&frame->vm->interpreter, frame->ip))
		return unknown;
	if (phase == ENTRY_BEFORE_FRAME)
		return leave_entry(frame, (struct symbolic_value){.kind = PLACE_LOST},
				   symbolic_register(R13, 0));
	if (frame->exact && find_return(frame, &exit))
		return rule_for_exit(frame, exit);
	if (phase == ENTRY_FRAME_LINKED && !find_record(frame, &record))
		return unknown;
	exit = (struct exit){.return_address = stack_slot(record + WORD),
			     .rbp = stack_slot(record)};
	if (!evaluate(frame,
		      record ? stack_slot(record + INTERPRETED_CALLER_SP)
			     : symbolic_register(R13, 0),
		      &exit.sp))
		exit.sp = frame->sp + (uint64_t)record + 2 * WORD;
	return rule_for_exit(frame, exit);
}

/* Native code calls Java through this stub, which saves the registers that the ABI preserves. */
static struct unwind_rule leave_call_stub(const struct vm_frame *frame)
{
	static const uint8_t saved[] = {RBX, R12, R13, R14, R15};
	int64_t record;

	if (!find_record(frame, &record))
		return unknown;

	struct unwind_rule rule = {.kind = RULE_STEP,
				   .cfa_base = RSP,
				   .cfa_offset = (int32_t)record + 2 * WORD,
				   .traits = TRAIT_INFERRED};

	set_place(&rule, RIP, stack_slot(record + WORD));
	set_place(&rule, RBP, stack_slot(record));
	for (int i = 0; i < (int)sizeof(saved); i++)
		set_place(&rule, saved[i], stack_slot(record + CALL_STUB_RBX - i * WORD));
	return rule;
}

/* Both generated and native code call such stubs. The walk checks a native caller. */
static struct unwind_rule leave_by_analysis(const struct vm_frame *frame, struct blob *blob)
{
	uint64_t key = rule_key(frame->ip, frame->exact), address;
	struct stub_rule *known = &frame->vm->stub_rules[hash_u64(key) % STUB_RULES];

	if (known->key != key) {
		struct machine_code code = vm_instructions(frame->vm, blob);

		known->key = key;
		if (x86_analyse_exits(&code, frame->ip - blob->start, !frame->exact,
				      &known->rule) != ANALYSIS_FOUND)
			known->rule = unknown;
	}

	struct unwind_rule rule = known->rule;
	struct symbolic_value slot = {PLACE_MEMORY, rule.cfa_base, rule.cfa_offset - WORD};

	if (rule.kind != RULE_STEP || !evaluate(frame, slot, &address))
		return rule;
	if (!code_cache_contains(&frame->vm->code, address))
		rule.traits |= TRAIT_INFERRED;
	else if (!is_return_address(frame, address, false))
		return unknown;
	return rule;
}

/*
 * The stub that is called as a method is entered can also drop that method's frame, so its exits
 * disagree. It is known by the word that it pushes between its return address and its frame record.
 */
static bool find_entry_barrier(const struct vm_frame *frame, struct exit *ret)
{
	int64_t record;
	uint64_t cookie;

	if (frame->exact || !find_record(frame, &record) ||
	    !evaluate(frame, stack_slot(record + WORD), &cookie) || cookie != ENTRY_BARRIER_COOKIE)
		return false;
	*ret = (struct exit){frame->sp + (uint64_t)record + 3 * WORD, stack_slot(record + 2 * WORD),
			     stack_slot(record)};
	return true;
}

/* While it replaces a compiled frame, the interpreter's frames below it hold stale words. */
static bool is_unpacking(const struct vm_frame *frame, const struct blob *blob)
{
	uint64_t address;

	return (text_equal(blob->name, "DeoptimizationBlob") ||
		text_equal(blob->name, "UncommonTrapBlob")) &&
	       (frame->exact || (evaluate(frame, stack_slot(blob->frame_size - WORD), &address) &&
				 interpreter_contains(&frame->vm->interpreter, address)));
}

static struct unwind_rule leave_stub(const struct vm_frame *frame, struct blob *blob)
{
	if (text_ends_with(blob->name, " adapters"))
		return leave_adapter(frame, blob);
	if (text_equal(blob->name, "vtable chunks") || text_equal(blob->name, "InlineCacheBuffer"))
		return leave_without_frame(frame);
	if (is_unpacking(frame, blob))
		return unknown;
	if (!frame->exact && blob->frame_size)
		return leave_by_size(frame, blob->frame_size);

	struct unwind_rule rule = leave_by_analysis(frame, blob);
	struct exit exit;

	return rule.kind == RULE_UNKNOWN && find_entry_barrier(frame, &exit)
		       ? rule_for_exit(frame, exit)
		       : rule;
}

struct unwind_rule hotspot_find_caller(const struct vm_frame *frame)
{
	if (frame->ip == frame->vm->call_stub_return)
		return leave_call_stub(frame);
	if (interpreter_contains(&frame->vm->interpreter, frame->ip))
		return leave_interpreted(frame);

	struct blob *blob = vm_frame_blob(frame, frame->ip);

	if (!blob)
		return unknown;
	return blob_is_nmethod(blob) ? leave_compiled(frame, blob) : leave_stub(frame, blob);
}
