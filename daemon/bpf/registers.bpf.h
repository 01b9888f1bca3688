/* A task's registers, on x86-64 and on arm64. libbpf's PT_REGS_ macros read the common ones. */
#pragma once

#include "daemon/bpf/program.bpf.h"

#include <linux/bpf_perf_event.h>

#include <bpf/bpf_tracing.h>

/* The register that tells which mode the CPU was in. */
#ifdef __TARGET_ARCH_arm64
#define MODE_REGISTER(registers) ((registers)->pstate)
#define IS_USER_MODE(mode) (((mode)&PSR_MODE_MASK) == PSR_MODE_EL0t)
#define IS_USER_MODE_64(mode) (((mode) & (PSR_MODE_MASK | PSR_MODE32_BIT)) == PSR_MODE_EL0t)
/* Where the kernel puts mappings, unless a program asks for a higher address. */
#define USER_ADDRESS_BITS 48
#else
#define MODE_REGISTER(registers) ((registers)->cs)
#define IS_USER_MODE(mode) ((mode)&3)
#define IS_USER_MODE_64(mode) ((uint16_t)(mode) == 0x33)
#define USER_ADDRESS_BITS 47
#endif

/* As it left user mode. The kernel's own structure begins like the one that it shows to users. */
static __always_inline const bpf_user_pt_regs_t *task_user_registers(struct task_struct *task)
{
	return (void *)bpf_task_pt_regs(task);
}
