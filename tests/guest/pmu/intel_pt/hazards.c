// SPDX-License-Identifier: MIT OR GPL-2.0
/* What happens to real machines and not to emulated ones. Tests write to these parameters. */
#include "stand_in.h"

#include <linux/moduleparam.h>
#include <linux/stop_machine.h>

static bool vmx;

static void follow_vmx(void *unused)
{
	struct unit *unit = this_cpu_ptr(&units);

	unit->in_vmx = vmx;
	if (unit->buffer)
		perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_PARTIAL);
}

static int set_vmx(const char *text, const struct kernel_param *parameter)
{
	int result = param_set_bool(text, parameter);

	on_each_cpu(follow_vmx, NULL, true);
	return result;
}

static const struct kernel_param_ops vmx_ops = {.set = set_vmx, .get = param_get_bool};
module_param_cb(vmx, &vmx_ops, &vmx, 0644);
MODULE_PARM_DESC(vmx, "A virtual machine runs, on a CPU that can't trace meanwhile");

struct clock_shift {
	u64 *offset;
	u64 nanoseconds;
};

static int shift_clock(void *argument)
{
	struct clock_shift *shift = argument;

	*shift->offset += shift->nanoseconds;
	return 0;
}

/*
 * The emulator's TSC can't be written, so the clock of the records goes forward instead. The one
 * then lags the other, and the kernel publishes a new conversion, as after a reset.
 */
static int set_tsc_lag(const char *text, const struct kernel_param *parameter)
{
	struct clock_shift shift;
	unsigned long address;

	if (sscanf(text, "%lx %llu", &address, &shift.nanoseconds) != 2)
		return -EINVAL;
	shift.offset = (u64 *)address;
	return stop_machine(shift_clock, &shift, NULL);
}

static const struct kernel_param_ops tsc_lag_ops = {.set = set_tsc_lag};
module_param_cb(tsc_lag, &tsc_lag_ops, NULL, 0200);
MODULE_PARM_DESC(tsc_lag, "The address of __sched_clock_offset, and the nanoseconds to add");
