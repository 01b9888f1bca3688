/*
 * The BPF program of a session's sampling events. An event takes only one, and a task that inherits
 * an event gets only the program that it has at that moment. So events are given a gate from the
 * start, which does nothing but jump to other programs once they have been loaded.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/bpf/gate_slots.h"

struct gate {
	int program_fd; /* for PERF_EVENT_IOC_SET_BPF; -1 where the kernel refuses it */
	int table_fd;
	struct error *failure;
};

struct gate *gate_new(void);
void gate_free(struct gate *gate); /* takes NULL */

struct error *gate_set(const struct gate *gate, enum gate_slot slot, int program_fd) MUST_USE;
