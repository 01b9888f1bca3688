/* Loads a BPF program that returns argv[1], prints its address, and keeps it until input ends. */
#include "workload.h"

#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct bpf_insn code[] = {
		{.code = BPF_ALU | BPF_MOV | BPF_K, .imm = argc > 1 ? atoi(argv[1]) : 0},
		{.code = BPF_JMP | BPF_EXIT},
	};
	union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
			       .insn_cnt = 2,
			       .insns = (uintptr_t)code,
			       .license = (uintptr_t) "MIT",
			       .prog_name = "answer"};
	uint64_t address = 0;
	struct bpf_prog_info info = {.nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&address};
	union bpf_attr query = {0};

	query.info.bpf_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	query.info.info_len = sizeof(info);
	query.info.info = (uintptr_t)&info;
	if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &query, sizeof(query)) < 0)
		return 1;
	printf("%#llx\n", (unsigned long long)address);
	fflush(stdout);
	while (await_line())
		continue;
	return 0;
}
