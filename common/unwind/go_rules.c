#include "common/unwind/go_rules.h"

#include "common/base/text.h"
#include "common/unwind/arm64_analysis.h"
#include "common/unwind/x86_analysis.h"

/* By here the runtime's x86 assembly has set its frame pointer, and has not yet switched stacks. */
#define PROLOGUE_SIZE 14
/* On arm64, a signal handler that plants a call saves the link register in a frame of this size. */
#define PLANTED_CALL_SIZE 16

static bool is_named(const struct go_function *function, const char *name)
{
	return text_equal(text_after(function->name, "runtime.") ?: "", name);
}

/* Every function that has a frame saves the frame pointer at its top. */
static struct unwind_rule x86_rule_of_size(const struct architecture *architecture, int32_t size)
{
	struct unwind_rule rule = rule_for_call(architecture, architecture->stack_pointer,
						MIN(size, INT32_MAX - 8) + 8);

	if (size) {
		rule_set_place(&rule, architecture->frame_pointer, PLACE_MEMORY, BASE_CFA, -16);
		rule.traits = TRAIT_GO_FRAME;
	}
	return rule;
}

/* A frame has the link register at its bottom, and the frame pointer points just below that. */
static struct unwind_rule arm64_rule_of_size(int32_t size)
{
	struct unwind_rule rule = {.kind = RULE_STEP, .cfa_base = ARM64_SP, .cfa_offset = size};

	if (size) {
		rule_set_place(&rule, ARM64_LR, PLACE_MEMORY, BASE_CFA, -size);
		rule_set_place(&rule, ARM64_FP, PLACE_VALUE, BASE_CFA, -8);
	}
	return rule;
}

static bool is_arm64(const struct architecture *architecture)
{
	return architecture->elf_machine == EM_AARCH64;
}

static struct unwind_rule rule_of_size(const struct architecture *architecture, int32_t size)
{
	return is_arm64(architecture) ? arm64_rule_of_size(size)
				      : x86_rule_of_size(architecture, size);
}

/* A signal handler made it look as if the interrupted instruction had called the function. */
static struct unwind_rule rule_of_planted_call(const struct architecture *architecture,
					       int32_t size)
{
	struct unwind_rule rule = rule_of_size(architecture, size);

	if (is_arm64(architecture)) {
		rule = arm64_rule_of_size(MIN(size, INT32_MAX - PLANTED_CALL_SIZE) +
					  PLANTED_CALL_SIZE);
		rule_set_place(&rule, ARM64_LR, PLACE_MEMORY, BASE_CFA, -PLANTED_CALL_SIZE);
		rule.interrupted_at = size ? (struct register_place){PLACE_MEMORY, ARM64_SP, 0}
					   : (struct register_place){PLACE_VALUE, ARM64_LR, 0};
	}
	rule.signal_frame = true;
	return rule;
}

static struct unwind_rule rule_of_kind(enum rule_kind kind)
{
	return (struct unwind_rule){.kind = kind};
}

/* In the body of a function that sets the stack pointer. */
static struct unwind_rule rule_after_switch(const struct architecture *architecture,
					    const struct go_function *function, int32_t size,
					    bool exact)
{
	struct unwind_rule rule = rule_for_frame_record(architecture);

	/* It enters the scheduler, which works for no goroutine and never returns. */
	if (is_named(function, "mcall"))
		return rule_of_kind(exact ? RULE_OTHER_STACK : RULE_ROOT);
	if (is_named(function, "morestack"))
		return rule_of_kind(exact ? RULE_OTHER_STACK : RULE_GO_MORESTACK);
	/* It builds a frame of the same size on the goroutine's stack, and calls from there. */
	if (is_named(function, "cgocallback"))
		return exact ? rule_of_kind(RULE_OTHER_STACK) : rule_of_size(architecture, size);

	bool switches = is_named(function, "systemstack") || is_named(function, "asmcgocall");

	if (is_arm64(architecture))
		return switches ? (struct unwind_rule){.kind = RULE_GO_SWITCH, .cfa_offset = size}
				: rule_of_kind(RULE_OTHER_STACK);
	/* Before Go 1.21, these two have no frame. */
	if (!size && switches)
		return (struct unwind_rule){
			.kind = RULE_GO_SWITCH, .cfa_offset = 8, .traits = TRAIT_GO_MAY_STAY};
	/* Assembly elsewhere may use the frame pointer for anything. */
	if (!size ||
	    !(text_after(function->name, "runtime.") || text_equal(function->name, "time.now")))
		return rule_of_kind(RULE_OTHER_STACK);
	rule.traits = TRAIT_GO_FRAME | TRAIT_SWITCHES_STACK;
	return rule;
}

static struct unwind_rule x86_rule_of_sp_writer(const struct machine_code *code,
						const struct go_function *function, uint64_t key,
						uint64_t address, int32_t size)
{
	struct unwind_rule rule;

	if (!rule_key_exact(key))
		return rule_after_switch(code->architecture, function, size, false);
	if (address - function->start < PROLOGUE_SIZE && !text_equal(function->name, "gogo"))
		return rule_of_size(code->architecture, size);
	if (is_named(function, "clone") || text_equal(function->name, "gogo") ||
	    x86_analyse_exits(code, rule_key_offset(key), false, &rule) != ANALYSIS_FOUND ||
	    rule.cfa_base != code->architecture->stack_pointer || rule.cfa_offset != size + 8)
		return rule_after_switch(code->architecture, function, size, true);
	rule.traits = TRAIT_INFERRED;
	return rule;
}

/*
 * The stack pointer may not have been set yet, or a register may keep the old one, as it does
 * around a call into the vDSO.
 */
static struct unwind_rule arm64_rule_of_sp_writer(const struct machine_code *code,
						  const struct go_function *function, uint64_t key,
						  uint64_t address, int32_t size)
{
	bool exact = rule_key_exact(key);
	uint64_t offset = rule_key_offset(key), start = offset - (address - function->start);
	struct unwind_rule rule;

	if (arm64_analyse_from(code, start, offset + !exact, &rule) && rule.cfa_base == ARM64_SP)
		return rule;
	if (!size || arm64_analyse_exits(code, offset + !exact, !exact, &rule) != ANALYSIS_FOUND)
		return rule_after_switch(code->architecture, function, size, exact);
	rule.traits = TRAIT_INFERRED | TRAIT_SWITCHES_STACK;
	return rule;
}

/* Addresses that the runtime gives out as return addresses, though no call precedes them. */
static bool find_planted_rule(const struct go_table *table, const struct machine_code *code,
			      uint64_t key, uint64_t address, struct unwind_rule *ret)
{
	struct go_function next;

	if (rule_key_exact(key) || !go_table_find(table, address + 1, &next) ||
	    next.start != address + 1 || !is_named(&next, "systemstack_switch"))
		return false;
	*ret = rule_of_size(code->architecture, 0);
	ret->traits = TRAIT_PLANTED;
	return true;
}

bool go_find_rule(const struct go_table *table, const struct machine_code *code, uint64_t key,
		  uint64_t address, struct rule_span *span)
{
	struct go_function function;
	struct go_value size;

	if (find_planted_rule(table, code, key, address, &span->rule))
		return true;
	if (!go_table_find(table, address, &function) ||
	    !go_table_frame_size(table, &function, address, &size))
		return false;
	/* The table calls the signal trampoline outermost, since Go's own walks stop there. */
	if (function.outermost && !is_named(&function, "sigtramp")) {
		span->rule = rule_of_kind(RULE_ROOT);
	} else if (function.writes_sp) {
		span->rule = (is_arm64(code->architecture) ? arm64_rule_of_sp_writer
							   : x86_rule_of_sp_writer)(
			code, &function, key, address, size.value);
		return true;
	} else if (is_named(&function, "clone")) {
		span->rule = rule_of_kind(RULE_OTHER_STACK);
	} else if (is_named(&function, "asyncPreempt") || is_named(&function, "sigpanic")) {
		span->rule = rule_of_planted_call(code->architecture, size.value);
	} else {
		span->rule = rule_of_size(code->architecture, size.value);
	}
	if (is_named(&function, "goschedImpl") || is_named(&function, "preemptPark"))
		span->rule.traits |= TRAIT_GO_SCHEDULER;
	/* The last byte may come before a planted address. */
	size.end = MIN(size.end, function.end - 1);
	if (address < size.end)
		rule_span_widen(span, address - size.start, size.end - address - 1);
	return true;
}
