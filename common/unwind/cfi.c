#include "common/unwind/cfi.h"

#include "common/base/memory.h"

#include <dwarf.h>

#define NO_BASE 0xfe
#define EXPRESSION_DEPTH 8
#define EARLIER_ROWS_MAX 16

/*
 * Expressions are run once, on symbols in place of registers. Each value is
 * base + offset + index * scale or, if `loaded`, the word there plus `addend`.
 */
struct value {
	uint8_t base, index;
	bool loaded;
	uint64_t offset, scale, addend;
};

struct evaluation {
	const struct architecture *architecture;
	uint64_t address;
	bool used_address;
	struct value stack[EXPRESSION_DEPTH];
	size_t depth;
	bool is_value; /* the result is the register's value, not its address */
};

static bool is_constant(const struct value *value)
{
	return value->base == NO_BASE && !value->scale && !value->loaded;
}

static bool push(struct evaluation *evaluation, uint8_t base, uint64_t offset)
{
	if (evaluation->depth == EXPRESSION_DEPTH)
		return false;
	evaluation->stack[evaluation->depth++] = (struct value){.base = base, .offset = offset};
	return true;
}

static bool push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
	const struct architecture *architecture = evaluation->architecture;

	if (number >= architecture->register_count)
		return false;
	/* A PLT's expression tests the low bits of the address, which loading does not change. */
	if (architecture->sample_bits[number] == architecture->ip_sample_bit) {
		evaluation->used_address = true;
		return push(evaluation, NO_BASE, evaluation->address + offset);
	}
	return push(evaluation, (uint8_t)number, offset);
}

static bool add(struct value *left, const struct value *right)
{
	if (is_constant(right)) {
		*(left->loaded ? &left->addend : &left->offset) += right->offset;
		return true;
	}
	if (left->loaded || right->loaded || (left->scale && right->scale) ||
	    (left->base != NO_BASE && right->base != NO_BASE))
		return false;
	left->offset += right->offset;
	if (right->base != NO_BASE)
		left->base = right->base;
	if (right->scale) {
		left->index = right->index;
		left->scale = right->scale;
	}
	return true;
}

static bool multiply(struct value *left, uint64_t factor)
{
	if (left->loaded || left->scale)
		return false;
	left->offset *= factor;
	if (left->base != NO_BASE) {
		left->index = left->base;
		left->scale = factor;
		left->base = NO_BASE;
	}
	return true;
}

static bool apply_binary(struct evaluation *evaluation, uint8_t operation)
{
	if (evaluation->depth < 2)
		return false;

	struct value *right = &evaluation->stack[--evaluation->depth], *left = right - 1;

	if (operation == DW_OP_plus)
		return add(left, right);
	if (!is_constant(right))
		return false;
	switch (operation) {
	case DW_OP_minus:
		right->offset = -right->offset;
		return add(left, right);
	case DW_OP_mul:
		return multiply(left, right->offset);
	case DW_OP_shl:
		return right->offset < 64 && multiply(left, 1ULL << right->offset);
	case DW_OP_and:
		left->offset &= right->offset;
		return is_constant(left);
	case DW_OP_ge:
		left->offset = (int64_t)left->offset >= (int64_t)right->offset;
		return is_constant(left);
	default:
		return false;
	}
}

static bool apply(struct evaluation *evaluation, const Dwarf_Op *operation)
{
	uint8_t atom = operation->atom;
	struct value *top = evaluation->depth ? &evaluation->stack[evaluation->depth - 1] : NULL;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return push(evaluation, NO_BASE, (uint64_t)atom - DW_OP_lit0);
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return push(evaluation, NO_BASE, operation->number);
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return push_register(evaluation, (uint64_t)atom - DW_OP_breg0, operation->number);
	switch (atom) {
	case DW_OP_bregx:
		return push_register(evaluation, operation->number, operation->number2);
	case DW_OP_regx:
		evaluation->is_value = true;
		return push_register(evaluation, operation->number, 0);
	case DW_OP_stack_value:
		evaluation->is_value = true;
		return true;
	case DW_OP_call_frame_cfa:
		return push(evaluation, BASE_CFA, 0);
	case DW_OP_plus_uconst:
		return push(evaluation, NO_BASE, operation->number) &&
		       apply_binary(evaluation, DW_OP_plus);
	case DW_OP_deref:
		if (!top || top->loaded)
			return false;
		top->loaded = true;
		return true;
	default:
		return apply_binary(evaluation, atom);
	}
}

/* NULL for an expression that a rule can't hold. */
static const struct value *evaluate(struct evaluation *evaluation, const Dwarf_Op *operations,
				    size_t count)
{
	evaluation->depth = 0;
	evaluation->is_value = false;
	for (size_t i = 0; i < count; i++)
		if (!apply(evaluation, &operations[i]))
			return NULL;
	if (!evaluation->depth || evaluation->stack[evaluation->depth - 1].base == NO_BASE)
		return NULL;
	return &evaluation->stack[evaluation->depth - 1];
}

static bool convert_cfa(struct evaluation *evaluation, Dwarf_Frame *frame, struct unwind_rule *rule)
{
	Dwarf_Op *operations;
	size_t count;
	const struct value *cfa;

	if (dwarf_frame_cfa(frame, &operations, &count) != 0 ||
	    !(cfa = evaluate(evaluation, operations, count)))
		return false;
	rule->cfa_base = cfa->base;
	rule->cfa_offset = (int32_t)cfa->offset;
	rule->cfa_index = cfa->index;
	rule->cfa_scale = (uint8_t)cfa->scale;
	rule->cfa_load = cfa->loaded;
	rule->cfa_addend = (int16_t)cfa->addend;
	return (uint64_t)rule->cfa_offset == cfa->offset && rule->cfa_scale == cfa->scale &&
	       (uint64_t)rule->cfa_addend == cfa->addend;
}

/* False if the register is undefined in the caller. */
static bool convert_register(struct evaluation *evaluation, Dwarf_Frame *frame, int column,
			     unsigned number, struct unwind_rule *rule)
{
	Dwarf_Op storage[3], *operations;
	size_t count;
	const struct value *value = NULL;

	if (dwarf_frame_register(frame, column, storage, &operations, &count) == 0) {
		if (!count)
			return !operations;
		value = evaluate(evaluation, operations, count);
	}
	if (!value || value->scale || value->addend || (value->loaded && !evaluation->is_value))
		rule_set_place(rule, number, PLACE_LOST, 0, 0);
	else
		rule_set_place(rule, number,
			       evaluation->is_value && !value->loaded ? PLACE_VALUE : PLACE_MEMORY,
			       value->base, (int64_t)value->offset);
	return true;
}

static struct unwind_rule convert_frame(struct evaluation *evaluation, Dwarf_Frame *frame)
{
	const struct architecture *architecture = evaluation->architecture;
	bool signal_frame = false;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &signal_frame);
	struct unwind_rule rule = {.kind = RULE_STEP, .signal_frame = signal_frame};
	bool has_cfa = convert_cfa(evaluation, frame, &rule);

	if (!convert_register(evaluation, frame, return_column, architecture->return_address,
			      &rule))
		return (struct unwind_rule){.kind = RULE_ROOT};
	if (!has_cfa)
		return (struct unwind_rule){.kind = RULE_UNKNOWN};
	/* libdw calls x86-64's rbx undefined unless it was saved, so undefined means unchanged. */
	for (unsigned i = 0; i < architecture->register_count; i++)
		if (i != architecture->return_address && i != architecture->stack_pointer)
			convert_register(evaluation, frame, (int)i, i, &rule);
	return rule;
}

/* After DW_CFA_restore_state, libdw gives the start of the row that was remembered. */
static uint64_t true_start(Dwarf_CFI *cfi, uint64_t start, uint64_t address)
{
	for (int i = 0; i < EARLIER_ROWS_MAX && start < address; i++) {
		AUTO_FREE Dwarf_Frame *frame = NULL;
		uint64_t end;

		if (dwarf_cfi_addrframe(cfi, start, &frame) != 0)
			break;
		dwarf_frame_info(frame, NULL, &end, NULL);
		if (end > address)
			return start;
		start = end;
	}
	return address;
}

bool cfi_find_row(Dwarf_CFI *cfi, const struct architecture *architecture, uint64_t address,
		  struct cfi_row *ret)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	struct evaluation evaluation = {.architecture = architecture, .address = address};

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
		return false;
	ret->rule = convert_frame(&evaluation, frame);
	dwarf_frame_info(frame, &ret->start, &ret->end, NULL);
	if (evaluation.used_address || address < ret->start || address >= ret->end) {
		ret->start = address;
		ret->end = address + 1;
	}
	ret->start = true_start(cfi, ret->start, address);
	return true;
}
