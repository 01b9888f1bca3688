#include "daemon/runtimes/hotspot/frame_extent.h"

#define WORD 8
/* In instructions. The longest detour is a barrier that saves and restores every register. */
#define LOOKAHEAD 256
#define SETTLED_AFTER 120

/* For a state in which the frame is complete. */
static struct frame_extent extent_by_size(const struct blob *blob,
					  const struct symbolic_state *state)
{
	struct symbolic_value sp = state->registers[RSP];
	int32_t end = sp.offset + (int32_t)blob->frame_size;

	if (sp.kind != PLACE_VALUE)
		return (struct frame_extent){0};
	return (struct frame_extent){
		symbolic_register(sp.base, end - WORD),
		symbolic_load(state, symbolic_register(sp.base, end - 2 * WORD))};
}

/* A call's safepoint is its return address. */
static bool is_at_safepoint(const struct blob *blob, const struct trail *trail)
{
	const struct x86_instruction *instruction = &trail->instruction;
	uint64_t offset = instruction->next;

	if (!trail_is_at(trail, ZYDIS_MNEMONIC_CALL))
		offset -= instruction->info.length;
	return (trail_is_at(trail, ZYDIS_MNEMONIC_CALL) ||
		trail_is_at(trail, ZYDIS_MNEMONIC_TEST)) &&
	       scope_at_safepoint(&blob->scopes, offset);
}

struct frame_extent frame_extent_find(const struct blob *blob, const struct machine_code *code,
				      uint64_t ip)
{
	struct trail trail = trail_from(code, ip - blob->start, LOOKAHEAD);
	struct symbolic_value sp = trail.state.registers[RSP];
	size_t unmoved = 0;
	bool closed = false;

	while (trail_next(&trail)) {
		if (trail_is_at(&trail, ZYDIS_MNEMONIC_RET) || (closed && trail_leaves(&trail)))
			return (struct frame_extent){trail.state.registers[RSP],
						     trail.state.registers[RBP]};
		unmoved = symbolic_equal(sp, trail.state.registers[RSP]) ? unmoved + 1 : 0;
		sp = trail.state.registers[RSP];
		if (is_at_safepoint(blob, &trail) || trail_leaves(&trail) ||
		    x86_is_trap(&trail.instruction) || unmoved == SETTLED_AFTER)
			return extent_by_size(blob, &trail.state);
		closed |= trail_is_at(&trail, ZYDIS_MNEMONIC_LEAVE) ||
			  (trail_is_at(&trail, ZYDIS_MNEMONIC_POP) && trail_operand(&trail) == RBP);
	}
	return (struct frame_extent){0};
}
