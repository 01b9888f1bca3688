#include "common/unwind/x86_state.h"

static struct symbolic_value address_of(const struct symbolic_state *state,
					const struct machine_code *code,
					const ZydisDecodedOperand *operand)
{
	int base = x86_register_number(code, operand->mem.base);

	if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return SYMBOLIC_LOST;
	return symbolic_add(state->registers[base], operand->mem.disp.value);
}

static bool is_word(const struct machine_code *code, const ZydisDecodedOperand *operand)
{
	return operand->size == 8 * code->architecture->word_size;
}

static struct symbolic_value read_operand(const struct symbolic_state *state,
					  const struct machine_code *code,
					  const ZydisDecodedOperand *operand)
{
	int number = x86_operand_register(code, operand);

	if (!is_word(code, operand))
		return SYMBOLIC_LOST;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return symbolic_load(state, address_of(state, code, operand));
	return number >= 0 ? state->registers[number] : SYMBOLIC_LOST;
}

static void write_operand(struct symbolic_state *state, const struct machine_code *code,
			  const ZydisDecodedOperand *operand, struct symbolic_value value)
{
	int number = x86_operand_register(code, operand);

	if (!is_word(code, operand))
		value = SYMBOLIC_LOST;
	if (number >= 0)
		state->registers[number] = value;
	else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		symbolic_store(state, address_of(state, code, operand), value, true);
}

static void push(struct symbolic_state *state, const struct machine_code *code,
		 struct symbolic_value value)
{
	struct symbolic_value *sp = &state->registers[code->architecture->stack_pointer];

	*sp = symbolic_add(*sp, -code->architecture->word_size);
	symbolic_store(state, *sp, value, false);
}

static struct symbolic_value pop(struct symbolic_state *state, const struct machine_code *code)
{
	struct symbolic_value *sp = &state->registers[code->architecture->stack_pointer];
	struct symbolic_value value = symbolic_load(state, *sp);

	*sp = symbolic_add(*sp, code->architecture->word_size);
	return value;
}

static void call(struct symbolic_state *state, const struct machine_code *code,
		 const struct x86_instruction *instruction)
{
	/* 32-bit code calls the next instruction to learn its own address. */
	if (instruction->direct && instruction->target == instruction->next)
		push(state, code, SYMBOLIC_LOST);
	for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
		if (i != code->architecture->stack_pointer && !x86_is_preserved(code, i))
			state->registers[i] = SYMBOLIC_LOST;
}

void x86_state_apply(struct symbolic_state *state, const struct machine_code *code,
		     const struct x86_instruction *instruction)
{
	const ZydisDecodedOperand *to = &instruction->operands[0],
				  *from = &instruction->operands[1];
	struct symbolic_value *frame_pointer = &state->registers[code->architecture->frame_pointer];
	ZydisMnemonic mnemonic = instruction->info.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
		push(state, code, read_operand(state, code, to));
	} else if (mnemonic == ZYDIS_MNEMONIC_POP) {
		write_operand(state, code, to, pop(state, code));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		state->registers[code->architecture->stack_pointer] = *frame_pointer;
		*frame_pointer = pop(state, code);
	} else if (mnemonic == ZYDIS_MNEMONIC_CALL) {
		call(state, code, instruction);
	} else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
		write_operand(state, code, to, read_operand(state, code, from));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
		write_operand(state, code, to, address_of(state, code, from));
	} else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
		   from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		int64_t amount = (int32_t)from->imm.value.s;

		write_operand(state, code, to,
			      symbolic_add(read_operand(state, code, to),
					   mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
	} else {
		for (size_t i = 0; i < instruction->info.operand_count; i++)
			if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				write_operand(state, code, &instruction->operands[i],
					      SYMBOLIC_LOST);
	}
}
