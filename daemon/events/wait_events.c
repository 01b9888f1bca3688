#include "daemon/events/wait_events.h"

#include "common/perfdata/wait.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

struct event_spec wait_event_spec(bool kernel_mode)
{
	return (struct event_spec){
		.kind = EVENT_WAIT,
		.name = xstrdup(WAIT_EVENT_NAME),
		.attr = {.type = PERF_TYPE_SOFTWARE,
			 .config = PERF_COUNT_SW_BPF_OUTPUT,
			 .sample_period = 1,
			 .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD,
			 .exclude_kernel = !kernel_mode},
	};
}

struct wait_input *wait_inputs_add(struct wait_inputs *inputs, struct event_spec spec)
{
	spec.attr.sample_period = 1;
	VECTOR_PUSH(inputs,
		    (struct wait_input){.spec = spec, .program_fd = -1, .output_map_fd = -1});
	return VECTOR_LAST(inputs);
}

struct wait_input *wait_inputs_add_software(struct wait_inputs *inputs, const char *name,
					    uint64_t config)
{
	return wait_inputs_add(inputs, (struct event_spec){.kind = EVENT_COUNTER,
							   .name = xstrdup(name),
							   .attr = {.type = PERF_TYPE_SOFTWARE,
								    .config = config}});
}

void wait_inputs_clear(struct wait_inputs *inputs)
{
	struct event_specs untaken = {0};

	VECTOR_EACH(input, inputs)
		VECTOR_PUSH(&untaken, input->spec);
	event_specs_clear(&untaken);
	VECTOR_CLEAR(inputs);
}

struct error *wait_input_connect(const struct wait_input *input, int fd, int cpu)
{
	if (input->program_fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, input->program_fd) < 0)
		return error_errno("Can't attach the BPF program that times waits");
	if (input->output_map_fd >= 0 &&
	    bpf_map_update_elem(input->output_map_fd, &cpu, &fd, BPF_ANY) < 0)
		return error_errno("Can't give CPU %d's buffer to the BPF program for waits", cpu);
	return NULL;
}
