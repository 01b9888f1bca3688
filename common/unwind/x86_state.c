#include "common/unwind/x86_state.h"

#define OFFSET_MAX (1 << 28)

static const struct x86_value lost = {.kind = PLACE_LOST};

struct x86_state x86_state_initial(void)
{
	struct x86_state state = {0};

	for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
		state.registers[i] = x86_value_of(i, 0);
	return state;
}

bool x86_is_preserved(const struct x86_code *code, unsigned number)
{
	/* rbx, rbp and r12 to r15; or ebx, ebp, esi and edi. */
	return (code->architecture->word_size == 8 ? 0xf048U : 0xe8U) >> number & 1;
}

static struct x86_value shifted(struct x86_value value, int64_t distance)
{
	if (!distance)
		return value;
	if (value.kind != PLACE_VALUE || distance < -OFFSET_MAX || distance > OFFSET_MAX ||
	    llabs(value.offset + distance) > OFFSET_MAX)
		return lost;
	return x86_value_of(value.base, (int32_t)(value.offset + distance));
}

struct x86_value x86_state_load(const struct x86_state *state, struct x86_value address)
{
	if (address.kind != PLACE_VALUE)
		return lost;
	for (size_t i = 0; i < state->store_count; i++)
		if (x86_value_equal(state->stores[i].address, address))
			return state->stores[i].value;
	if (state->forgot_store)
		return lost;
	return (struct x86_value){PLACE_MEMORY, address.base, address.offset};
}

/* A function does not overwrite its own saved registers, so a `local` store matters little. */
static void store(struct x86_state *state, struct x86_value address, struct x86_value value,
		  bool local)
{
	if (address.kind != PLACE_VALUE)
		return;
	for (size_t i = 0; i < state->store_count; i++)
		if (x86_value_equal(state->stores[i].address, address)) {
			state->stores[i].value = value;
			return;
		}
	if (local && (value.kind != PLACE_VALUE || state->store_count >= X86_STORES_MAX / 2))
		return;
	if (state->store_count == X86_STORES_MAX)
		state->forgot_store = true;
	else
		state->stores[state->store_count++] = (struct x86_store){address, value};
}

static struct x86_value address_of(const struct x86_state *state, const struct x86_code *code,
				   const ZydisDecodedOperand *operand)
{
	int base = x86_register_number(code, operand->mem.base);

	if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return lost;
	return shifted(state->registers[base], operand->mem.disp.value);
}

static bool is_word(const struct x86_code *code, const ZydisDecodedOperand *operand)
{
	return operand->size == 8 * code->architecture->word_size;
}

static struct x86_value read_operand(const struct x86_state *state, const struct x86_code *code,
				     const ZydisDecodedOperand *operand)
{
	int number = x86_operand_register(code, operand);

	if (!is_word(code, operand))
		return lost;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return x86_state_load(state, address_of(state, code, operand));
	return number >= 0 ? state->registers[number] : lost;
}

static void write_operand(struct x86_state *state, const struct x86_code *code,
			  const ZydisDecodedOperand *operand, struct x86_value value)
{
	int number = x86_operand_register(code, operand);

	if (!is_word(code, operand))
		value = lost;
	if (number >= 0)
		state->registers[number] = value;
	else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		store(state, address_of(state, code, operand), value, true);
}

static void push(struct x86_state *state, const struct x86_code *code, struct x86_value value)
{
	struct x86_value *sp = &state->registers[code->architecture->stack_pointer];

	*sp = shifted(*sp, -code->architecture->word_size);
	store(state, *sp, value, false);
}

static struct x86_value pop(struct x86_state *state, const struct x86_code *code)
{
	struct x86_value *sp = &state->registers[code->architecture->stack_pointer];
	struct x86_value value = x86_state_load(state, *sp);

	*sp = shifted(*sp, code->architecture->word_size);
	return value;
}

static void call(struct x86_state *state, const struct x86_code *code,
		 const struct x86_instruction *instruction)
{
	/* 32-bit code calls the next instruction to learn its own address. */
	if (instruction->direct && instruction->target == instruction->next)
		push(state, code, lost);
	for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
		if (i != code->architecture->stack_pointer && !x86_is_preserved(code, i))
			state->registers[i] = lost;
}

void x86_state_apply(struct x86_state *state, const struct x86_code *code,
		     const struct x86_instruction *instruction)
{
	const ZydisDecodedOperand *to = &instruction->operands[0],
				  *from = &instruction->operands[1];
	struct x86_value *frame_pointer = &state->registers[code->architecture->frame_pointer];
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
			      shifted(read_operand(state, code, to),
				      mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
	} else {
		for (size_t i = 0; i < instruction->info.operand_count; i++)
			if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				write_operand(state, code, &instruction->operands[i], lost);
	}
}
