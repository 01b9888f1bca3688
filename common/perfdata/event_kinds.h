/* The events whose periods are times. */
#pragma once

#include "common/perfdata/wait.h"

#include <linux/perf_event.h>
#include <string.h>

/* Whether its periods are nanoseconds on a CPU. */
static inline bool event_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Those of 'perf record --off-cpu' are sums without times or states, and so ordinary samples. */
static inline bool event_is_wait(const char *name, const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT &&
	       attr->sample_type & PERF_SAMPLE_ADDR && strcmp(name, WAIT_EVENT_NAME) == 0;
}
