// SPDX-License-Identifier: MIT OR GPL-2.0
/* Follows a task through user mode with the trap flag, and decides which packets that makes. */
#include "stand_in.h"

#include <asm/debugreg.h>
#include <asm/trapnr.h>
#include <linux/kdebug.h>
#include <linux/sched/task_stack.h>
#include <linux/tracepoint.h>
#include <linux/uaccess.h>

/* Stepping everything on a CPU would starve the recorder, so CPU-wide events step only these. */
#define STEPPED_PREFIX "step"
#define LONGEST_PSB_DELAY 5

static bool is_traced(const struct unit *unit, struct pt_regs *registers)
{
	if (!unit->buffer || unit->event->attr.exclude_user || current->ptrace ||
	    !user_64bit_mode(registers))
		return false;
	return (unit->event->attach_state & PERF_ATTACH_TASK) ||
	       str_has_prefix(current->comm, STEPPED_PREFIX);
}

static bool passes_filters(const struct unit *unit, u64 ip)
{
	const struct perf_addr_filter_range *range = unit->event->addr_filter_ranges;
	struct list_head *filters = &perf_event_addr_filters(unit->event)->list;
	struct list_head *filter;

	list_for_each(filter, filters)
	{
		if (range->start && ip - range->start < range->size)
			return true;
		range++;
	}
	return list_empty(filters);
}

static void remember_call(struct unit *unit, const struct pt_regs *registers)
{
	u64 address;

	if (copy_from_user_nofault(&address, (void __user *)registers->sp, sizeof(address))) {
		unit->return_count = 0;
	} else if (address != registers->ip) { /* hardware ignores a call that only reads its IP */
		unit->returns[++unit->return_top % RETURN_STACK_DEPTH] = address;
		unit->return_count = min(unit->return_count + 1, (unsigned int)RETURN_STACK_DEPTH);
	}
}

/* A return to where the last call was made from shrinks to one bit. */
static void describe_return(struct unit *unit, u64 target)
{
	if (!(unit->event->attr.config & TERM_NORETCOMP) && unit->return_count &&
	    unit->returns[unit->return_top % RETURN_STACK_DEPTH] == target) {
		unit->return_top--;
		unit->return_count--;
		packet_branch(unit, true);
	} else {
		unit->return_count = 0;
		packet_target(unit, target);
	}
}

static void describe_step(struct unit *unit, const struct pt_regs *registers)
{
	enum instruction_kind kind = unit->next.kind;
	u64 target = registers->ip;
	bool taken = kind == INSTRUCTION_CONDITIONAL ? target != unit->next.not_taken
						     : kind != INSTRUCTION_PLAIN;

	/* As in hardware, only a taken branch enters or leaves a filter's range. */
	if (taken && passes_filters(unit, target) != unit->flowing) {
		/* Erratum SKL014, from Skylake on: a direct branch may leave without its target. */
		bool direct = kind == INSTRUCTION_JUMP || kind == INSTRUCTION_CALL;

		unit->return_count = 0;
		if (unit->flowing)
			packet_disable(unit, direct ? 0 : target);
		else
			packet_enable(unit, target);
		return;
	}
	if (!unit->flowing)
		return;
	if (kind == INSTRUCTION_CONDITIONAL)
		packet_branch(unit, taken);
	if (kind == INSTRUCTION_INDIRECT_JUMP || kind == INSTRUCTION_INDIRECT_CALL)
		packet_target(unit, target);
	if (kind == INSTRUCTION_CALL || kind == INSTRUCTION_INDIRECT_CALL)
		remember_call(unit, registers);
	if (kind == INSTRUCTION_RETURN)
		describe_return(unit, target);
}

static bool psb_is_due(const struct unit *unit)
{
	return unit->buffer && unit->buffer->until_psb <= 0;
}

static void synchronize(struct unit *unit)
{
	packet_synchronize(unit, unit->next.ip);
	unit->return_count = 0;
	/* A PSB falls due at a branch, but hardware writes it anywhere in the code that follows. */
	unit->psb_delay = 1 + unit->written % LONGEST_PSB_DELAY;
}

static void leave_task(struct unit *unit, bool interrupted)
{
	if (unit->flowing && interrupted)
		packet_interrupt(unit, unit->next.ip);
	else if (unit->flowing)
		packet_disable(unit, 0);
	unit->task = NULL;
}

static int on_step(struct unit *unit, struct pt_regs *registers)
{
	/* A uprobe steps a copy of its instruction, and needs this trap as well. */
	bool in_uprobe = current->utask && current->utask->active_uprobe;

	if (unit->buffer && unit->task == current) {
		describe_step(unit, registers);
		unit->next = instruction_at(registers->ip);
		if (psb_is_due(unit) && unit->psb_delay-- == 0)
			synchronize(unit);
		output_publish_if_due(unit);
		unit->in_step_trap = !in_uprobe;
	} else if (!in_uprobe) {
		registers->flags &= ~X86_EFLAGS_TF;
	}
	return in_uprobe ? NOTIFY_DONE : NOTIFY_STOP;
}

/* The emulated CPU lacks PTWRITE, so it is carried out here. */
static int on_invalid_opcode(struct unit *unit, struct pt_regs *registers)
{
	u64 value;
	bool wide;
	unsigned int size = instruction_read_ptwrite(registers, &value, &wide);

	if (!size)
		return NOTIFY_DONE;
	if (is_traced(unit, registers) && unit->event->attr.config & TERM_PTW &&
	    passes_filters(unit, registers->ip)) {
		if (!unit->task && psb_is_due(unit))
			synchronize(unit);
		packet_ptwrite(unit, registers->ip, value, wide);
		output_publish_if_due(unit);
	}
	registers->ip += size;
	if (unit->task == current) {
		unit->next = instruction_at(registers->ip);
		unit->in_step_trap = true;
	}
	return NOTIFY_STOP;
}

static int on_trap(struct notifier_block *block, unsigned long reason, void *data)
{
	struct die_args *trap = data;

	if (!trap->regs || !user_mode(trap->regs) || test_thread_flag(TIF_SINGLESTEP))
		return NOTIFY_DONE;
	if (reason == DIE_DEBUG && (*(unsigned long *)trap->err & DR_STEP))
		return on_step(this_cpu_ptr(&units), trap->regs);
	if (reason == DIE_TRAP && trap->trapnr == X86_TRAP_UD)
		return on_invalid_opcode(this_cpu_ptr(&units), trap->regs);
	/* A uprobe that finds the trap flag set takes it for the program's, and sends SIGTRAP. */
	if (reason == DIE_INT3) {
		trap->regs->flags &= ~X86_EFLAGS_TF;
		leave_task(this_cpu_ptr(&units), true);
	}
	return NOTIFY_DONE;
}

static void on_return_to_user(struct user_return_notifier *notifier)
{
	struct unit *unit = container_of(notifier, struct unit, notifier);
	struct pt_regs *registers = task_pt_regs(current);
	bool only_stepped =
		unit->in_step_trap && unit->task == current && unit->next.ip == registers->ip;

	unit->in_step_trap = false;
	if (only_stepped)
		return;
	leave_task(unit, true);
	if (!is_traced(unit, registers))
		return;
	unit->next = instruction_at(registers->ip);
	if (psb_is_due(unit))
		synchronize(unit);
	if (!traces_branches(unit->event))
		return;
	unit->task = current;
	if (passes_filters(unit, registers->ip))
		packet_enable(unit, registers->ip);
	registers->flags |= X86_EFLAGS_TF;
}

static void on_system_call(void *unused, struct pt_regs *registers, long number)
{
	unsigned long flags;

	local_irq_save(flags);
	if (this_cpu_ptr(&units)->task == current)
		leave_task(this_cpu_ptr(&units), false);
	local_irq_restore(flags);
}

static void forget_task(struct unit *unit)
{
	leave_task(unit, true);
	unit->return_count = 0;
}

static void on_context_switch(void *unused, bool preempted, struct task_struct *from,
			      struct task_struct *to, unsigned int state)
{
	forget_task(this_cpu_ptr(&units));
}

void stepper_start(struct unit *unit)
{
	if (unit->notifier_registered)
		return;
	unit->notifier.on_user_return = on_return_to_user;
	user_return_notifier_register(&unit->notifier);
	unit->notifier_registered = true;
}

void stepper_stop(struct unit *unit)
{
	forget_task(unit);
	if (unit->notifier_registered)
		user_return_notifier_unregister(&unit->notifier);
	unit->notifier_registered = false;
}

static void attach_probe(struct tracepoint *tracepoint, void *data)
{
	void *probe = strcmp(tracepoint->name, "sys_enter") == 0      ? (void *)on_system_call
		      : strcmp(tracepoint->name, "sched_switch") == 0 ? (void *)on_context_switch
								      : NULL;
	int *attached = data;

	if (probe && tracepoint_probe_register(tracepoint, probe, NULL) == 0)
		++*attached;
}

int stepper_register(void)
{
	static struct notifier_block traps = {.notifier_call = on_trap, .priority = INT_MAX};
	int attached = 0;

	for_each_kernel_tracepoint(attach_probe, &attached);
	return attached == 2 ? register_die_notifier(&traps) : -ENOENT;
}
