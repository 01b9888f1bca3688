/* Runs at each overflow of a sampling event, and lets every sample through. */
#include "daemon/runtimes/capture.bpf.h"

SEC("perf_event")
int read_frames(struct bpf_perf_event_data *event)
{
	uint64_t time = bpf_ktime_get_ns();
	struct capture capture;

	if (!capture_begin(&capture, bpf_get_current_task_btf(), CAPTURE_CURRENT))
		return 1;
	/* A precise event's registers are from a little before the interrupt. */
	if (IS_USER_MODE(MODE_REGISTER(&event->regs)))
		capture_take_registers(&capture, &event->regs);
	capture_finish(&capture, time);
	return 1;
}
