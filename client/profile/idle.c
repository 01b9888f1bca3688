#include "client/profile/idle.h"

#include <fnmatch.h>

/* Where the kernel enters interrupts and softirqs, on x86 and on Arm, since Linux 3. */
static const char *const interrupt_entries[] = {
	"asm_common_interrupt",
	"common_interrupt",
	"asm_sysvec_*",
	"sysvec_*",
	"do_IRQ",
	"*apic_timer_interrupt",
	"*call_function*_interrupt",
	"reschedule_interrupt",
	"fred_extint",
	"el1*_irq*",
	"el1_interrupt",
	"gic_handle_irq",
	"__irq_svc",
	"handle_irq_event*",
	"*irq_exit*",
	"*do_softirq*",
	"handle_softirqs",
};

/* Where an idle CPU is found, for samples that have no callers to tell by. */
static const char *const idle_functions[] = {
	"*idle*",    "*_halt", "*mwait*", "cpu_startup_entry", "tick_nohz_*", "finish_task_switch*",
	"*schedule",
};

static bool is_one_of(const struct function *function, const char *const *globs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(globs[i], function->name, 0) == 0)
			return true;
	return false;
}

bool stack_is_idle(const struct stack *stack)
{
	const struct function *leaf = stack->frames->location->function;

	/* A process outside the recorder's pid namespace has pid 0 too. */
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i].mode != FRAME_KERNEL ||
		    is_one_of(stack->frames[i].location->function, interrupt_entries,
			      ARRAY_SIZE(interrupt_entries)))
			return false;
	return stack->depth > 1 || !leaf->named ||
	       is_one_of(leaf, idle_functions, ARRAY_SIZE(idle_functions));
}
