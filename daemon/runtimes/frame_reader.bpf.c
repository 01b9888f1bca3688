/* Runs at each overflow of a sampling event, and lets every sample through. */
#include "daemon/runtimes/capture.bpf.h"

#include <linux/bpf_perf_event.h>

#define PRIVILEGE_LEVEL 3 /* the bits of CS that are 0 in the kernel */

SEC("perf_event")
int read_frames(struct bpf_perf_event_data *event)
{
	uint64_t time = bpf_ktime_get_ns();
	struct capture capture;

	if (!capture_begin(&capture, bpf_get_current_task_btf(), CAPTURE_CURRENT))
		return 1;
	/* A precise event's registers are from a little before the interrupt. */
	if (event->regs.cs & PRIVILEGE_LEVEL) {
		capture.ip = event->regs.rip;
		capture.sp = event->regs.rsp;
		capture.bp = event->regs.rbp;
	}
	capture_finish(&capture, time);
	return 1;
}
