/* Connects the three events behind `syscalls` to the program that reads the calls' memory. */
#pragma once

#include "daemon/events/event_buffer.h"

/* Before each attach, for the memory's event. Without BPF, the plan gets a warning. */
struct error *syscall_events_prepare(struct event_plan *plan, struct planned_event *event,
				     const struct target *target) MUST_USE;
/* For the descriptors of a buffer, from `first` on, that are still switched off. */
struct error *syscall_events_connect(const struct event_buffer *buffer, size_t first) MUST_USE;
