#include "daemon/bpf/gate.h"

#include "daemon/bpf/object.h"

/* bpf_tail_call(context, table, slot), which returns only if the slot is empty. */
#define JUMP_TO(table_fd, slot)                                                                    \
	{BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6, 0, 0},                                 \
		{BPF_LD | BPF_DW | BPF_IMM, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, table_fd}, {0},       \
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, slot},                              \
	{                                                                                          \
		BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call                                    \
	}

/* Every session has one, so it is spelled out here: opening an object would cost five times more.
 */
struct gate *gate_new(void)
{
	struct gate *gate = NEW(struct gate);

	gate->table_fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "tracerd_gate", sizeof(uint32_t),
					sizeof(uint32_t), GATE_SLOT_COUNT, NULL);

	const struct bpf_insn code[] = {
		{BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1, 0, 0},
		JUMP_TO(gate->table_fd, GATE_STACK_READER),
		JUMP_TO(gate->table_fd, GATE_FRAME_READER),
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1},
		{BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
	};

	gate->program_fd = gate->table_fd < 0
				   ? -1
				   : bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "tracerd_gate",
						   "Dual MIT/GPL", code, ARRAY_SIZE(code), NULL);
	if (gate->program_fd < 0) {
		gate->failure = bpf_load_error("frame_reader");
		gate->program_fd = -1;
	}
	return gate;
}

void gate_free(struct gate *gate)
{
	if (!gate)
		return;
	fd_close(&gate->program_fd);
	fd_close(&gate->table_fd);
	error_free(gate->failure);
	free(gate);
}

struct error *gate_set(const struct gate *gate, enum gate_slot slot, int program_fd)
{
	uint32_t key = slot;

	if (bpf_map_update_elem(gate->table_fd, &key, &program_fd, BPF_ANY) < 0)
		return error_errno("Can't start the BPF program");
	return NULL;
}
