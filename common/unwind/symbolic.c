#include "common/unwind/symbolic.h"

#include <stdlib.h>

#define OFFSET_MAX (1 << 28)

struct symbolic_state symbolic_state_initial(void)
{
	struct symbolic_state state = {0};

	for (unsigned i = 0; i < UNWIND_REGISTER_COUNT; i++)
		state.registers[i] = symbolic_register(i, 0);
	return state;
}

struct symbolic_value symbolic_add(struct symbolic_value value, int64_t distance)
{
	if (!distance)
		return value;
	if (value.kind != PLACE_VALUE || distance < -OFFSET_MAX || distance > OFFSET_MAX ||
	    llabs(value.offset + distance) > OFFSET_MAX)
		return SYMBOLIC_LOST;
	return symbolic_register(value.base, (int32_t)(value.offset + distance));
}

struct symbolic_value symbolic_load(const struct symbolic_state *state,
				    struct symbolic_value address)
{
	if (address.kind != PLACE_VALUE)
		return SYMBOLIC_LOST;
	for (size_t i = 0; i < state->store_count; i++)
		if (symbolic_equal(state->stores[i].address, address))
			return state->stores[i].value;
	if (state->forgot_store)
		return SYMBOLIC_LOST;
	return (struct symbolic_value){PLACE_MEMORY, address.base, address.offset};
}

void symbolic_store(struct symbolic_state *state, struct symbolic_value address,
		    struct symbolic_value value, bool local)
{
	if (address.kind != PLACE_VALUE)
		return;
	for (size_t i = 0; i < state->store_count; i++)
		if (symbolic_equal(state->stores[i].address, address)) {
			state->stores[i].value = value;
			return;
		}
	if (local && (value.kind != PLACE_VALUE || state->store_count >= SYMBOLIC_STORES_MAX / 2))
		return;
	if (state->store_count == SYMBOLIC_STORES_MAX)
		state->forgot_store = true;
	else
		state->stores[state->store_count++] = (struct symbolic_store){address, value};
}

void symbolic_set_place(struct unwind_rule *rule, unsigned number, struct symbolic_value value)
{
	if (number >= UNWIND_REGISTER_COUNT || symbolic_equal(value, symbolic_register(number, 0)))
		return;
	if (value.kind != PLACE_LOST && value.base == rule->cfa_base)
		rule_set_place(rule, number, value.kind, BASE_CFA, value.offset - rule->cfa_offset);
	else
		rule_set_place(rule, number, value.kind, value.base, value.offset);
}

void symbolic_set_saved_places(struct unwind_rule *rule, const struct symbolic_state *state,
			       const struct architecture *architecture, uint32_t registers)
{
	for (unsigned i = 0; i < UNWIND_REGISTER_COUNT; i++)
		if (registers >> i & 1 &&
		    !symbolic_equal(state->registers[i], symbolic_register(i, 0)))
			rule_set_place(rule, i, PLACE_LOST, 0, 0);
	for (size_t i = state->store_count; i--;) {
		const struct symbolic_store *store = &state->stores[i];
		unsigned number = store->value.base;

		if (store->address.base == architecture->stack_pointer &&
		    number < UNWIND_REGISTER_COUNT && registers >> number & 1 &&
		    symbolic_equal(store->value, symbolic_register(number, 0)))
			rule_set_place(rule, number, PLACE_MEMORY, BASE_CFA,
				       store->address.offset - architecture->call_size);
	}
}
