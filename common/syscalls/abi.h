/* The numbers of system calls, which differ between machines, and for a 32-bit program. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct syscall_abi {
	uint32_t token; /* libseccomp's; 0 for a machine that it does not know */
	bool is_32_bit;
};

/* `machine` is as in uname, or NULL for this one. `compat` asks for a 64-bit machine's other ABI.
 */
struct syscall_abi syscall_abi_of(const char *machine, bool compat);
bool syscall_abi_is_arm(struct syscall_abi abi);
/* Whether flags, signals and error numbers have the values that x86, Arm and RISC-V share. */
bool syscall_abi_has_usual_constants(struct syscall_abi abi);

/* For the caller to free. NULL for a number that has no call. */
char *syscall_name(struct syscall_abi abi, int64_t number);
