/* An event as the syntax describes it, before it is opened. */
#pragma once

#include "common/host/cpu_set.h"
#include "common/host/probe_values.h"

#include <linux/perf_event.h>

struct host;
struct aux_driver;
struct wait_input;

enum event_kind {
	EVENT_COUNTER, /* a clock or counter: sampled at a frequency, with stacks */
	EVENT_TRACEPOINT,
	EVENT_BREAKPOINT,
	EVENT_UPROBE,
	EVENT_KPROBE,
	EVENT_AUX,
	EVENT_SYSCALL_MEMORY, /* what a BPF program copies for the two events before it */
	EVENT_WAIT,	      /* offcpu-time, which is never opened: the daemon makes its samples */
	EVENT_SIDEBAND,	      /* a dummy event that the daemon adds */
};

struct event_spec {
	enum event_kind kind;
	char *name; /* as perf would show it, without the filter */
	/*
	 * What the text decides: type, configs, exclude bits, precise_ip, bp_ fields, and a period
	 * or frequency given as a term. For a probe, config1 and config2 are left to the opener.
	 */
	struct perf_event_attr attr;
	bool modes_given;    /* by u, k or h, so none may be dropped for lack of privileges */
	bool sides_given;    /* by G or H */
	bool most_precise;   /* :P; lower precise_ip until the kernel takes it */
	bool follows_leader; /* in the group of the nearest earlier event that does not */
	bool stackless;	     /* whatever the session asks for */
	struct cpu_set cpus; /* where its PMU works; empty means everywhere */
	char *filter;	     /* the text after `if`, or NULL */
	char *probe_path;    /* EVENT_UPROBE */
	/* Of a probe: SYMBOL[+OFFSET], 0xOFFSET, FILE:LINE, or a USDT probe's PROVIDER:NAME. */
	char *probe_symbol;
	struct probe_values probe_values;
	bool probe_on_return, probe_is_usdt;
	bool probe_takes_arguments; /* all of a USDT probe's are values too */
	/* Of a tracepoint, and of a probe with values once it is defined. */
	char *trace_system;
	char *trace_format;	      /* the contents of its format file */
	char *syscall_selection;      /* EVENT_SYSCALL_MEMORY */
	const struct aux_driver *aux; /* EVENT_AUX */
	const struct wait_input
		*wait_input; /* of one that only feeds EVENT_WAIT, and is in no file */
};

struct event_specs {
	struct event_spec *items;
	size_t count, capacity;
};
