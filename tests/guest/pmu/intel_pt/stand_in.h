/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A stand-in for the intel_pt PMU. It single-steps user programs and describes their flow in true
 * PT packets, through the kernel's own AUX code. It belongs in a throw-away guest and nowhere else.
 *
 * Calls run one way: pmu -> stepper -> packets -> output. Interrupts are off in all of them.
 */
#pragma once

#include <linux/bitfield.h>
#include <linux/perf_event.h>
#include <linux/user-return-notifier.h>

#define TERM_PT BIT(0)
#define TERM_CYC BIT(1)
#define TERM_PWR_EVT BIT(4)
#define TERM_FUP_ON_PTW BIT(5)
#define TERM_MTC BIT(9)
#define TERM_TSC BIT(10)
#define TERM_NORETCOMP BIT(11)
#define TERM_PTW BIT(12)
#define TERM_BRANCH BIT(13)
#define TERM_MTC_PERIOD GENMASK(17, 14)
#define TERM_CYC_THRESH GENMASK(22, 19)
#define TERM_PSB_PERIOD GENMASK(27, 24)

#define RETURN_STACK_DEPTH 64
#define ADDRESS_RANGES 2

/* One AUX buffer, and what a decoder of it remembers. */
struct trace_buffer {
	void **pages;
	unsigned long size, region_size; /* bytes; powers of two */
	bool overwrite;
	long until_psb; /* bytes; one is due at 0 or less */
	u64 last_ip;
};

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_CONDITIONAL,
	INSTRUCTION_JUMP,
	INSTRUCTION_CALL,
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_INDIRECT_CALL,
	INSTRUCTION_RETURN,
};

struct instruction {
	u64 ip;
	u64 not_taken; /* where a conditional branch falls through to */
	enum instruction_kind kind;
};

/* One CPU's trace unit. */
struct unit {
	struct perf_event *event; /* the one that is scheduled here */

	struct perf_output_handle handle;
	struct trace_buffer *buffer; /* NULL unless output is open */
	unsigned long written;	     /* bytes since it was opened */
	unsigned long room;	     /* bytes that it can take before it stops */
	bool in_vmx;		     /* nothing is written meanwhile */

	bool flowing; /* between TIP.PGE and TIP.PGD: the manual's PacketEn */
	u8 tnt;	      /* the outcomes not yet written, below a stop bit */

	struct user_return_notifier notifier;
	bool notifier_registered;
	struct task_struct *task; /* being stepped, or NULL */
	struct instruction next;  /* what that task runs next */
	bool in_step_trap;	  /* the kernel was entered by a step, which the trace hides */
	unsigned int psb_delay;	  /* instructions between a PSB falling due and being written */
	u64 returns[RETURN_STACK_DEPTH];
	unsigned int return_top, return_count;
};

DECLARE_PER_CPU(struct unit, units);

/* Without the term `pt`, branches are traced whatever `branch` says. */
static inline bool traces_branches(const struct perf_event *event)
{
	return !(event->attr.config & TERM_PT) || event->attr.config & TERM_BRANCH;
}

struct instruction instruction_at(u64 ip);
/* The size of the instruction that is next, if it is a PTWRITE of a register; else 0. */
unsigned int instruction_read_ptwrite(struct pt_regs *registers, u64 *value, bool *wide);

bool output_open(struct unit *unit);
void output_close(struct unit *unit);
void output_write(struct unit *unit, const void *bytes, size_t size);
void output_publish_if_due(struct unit *unit);

void packet_branch(struct unit *unit, bool taken);
void packet_target(struct unit *unit, u64 ip);
void packet_enable(struct unit *unit, u64 ip);
/* A target of 0 is left out, as it is when the flow enters the kernel. */
void packet_disable(struct unit *unit, u64 target);
void packet_interrupt(struct unit *unit, u64 ip);
void packet_ptwrite(struct unit *unit, u64 ip, u64 value, bool wide);
void packet_synchronize(struct unit *unit, u64 ip);

int stepper_register(void);
void stepper_start(struct unit *unit);
void stepper_stop(struct unit *unit);
