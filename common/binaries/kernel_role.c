#include "common/binaries/kernel_role.h"

#include "common/base/memory.h"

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

/* The daemon asks this of every name in kallsyms, and fnmatch alone is slow for a leading star. */
static bool is_one_of(const char *name, const char *const *globs, size_t count)
{
	size_t length = strlen(name);

	for (const char *const *glob = globs; glob < globs + count; glob++) {
		const char *part = *glob + (**glob == '*');
		bool may_match = part == *glob
					 ? *name == *part
					 : memmem(name, length, part, strcspn(part, "*")) != NULL;

		if (may_match && fnmatch(*glob, name, 0) == 0)
			return true;
	}
	return false;
}

unsigned kernel_roles_of(const char *name)
{
	bool idle = is_one_of(name, idle_functions, ARRAY_SIZE(idle_functions));
	bool interrupt = is_one_of(name, interrupt_entries, ARRAY_SIZE(interrupt_entries));

	return ROLE_NAMED | (idle ? ROLE_IDLE : 0) | (interrupt ? ROLE_INTERRUPT : 0);
}
