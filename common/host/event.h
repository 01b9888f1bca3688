/* Events in perf's syntax, turned into what perf_event_open takes. */
#pragma once

#include "common/host/cpu_set.h"

#include <linux/perf_event.h>

struct host;
struct aux_driver;

enum event_kind {
	EVENT_COUNTER, /* a clock or counter: sampled at a frequency, with stacks */
	EVENT_TRACEPOINT,
	EVENT_BREAKPOINT,
	EVENT_UPROBE,
	EVENT_KPROBE,
	EVENT_AUX,
	EVENT_SIDEBAND, /* a dummy event that the daemon adds */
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
	bool most_precise;   /* :P; lower precise_ip until the kernel takes it */
	bool follows_leader; /* in the group of the nearest earlier event that does not */
	struct cpu_set cpus; /* where its PMU works; empty means everywhere */
	char *filter;	     /* the text after `if`, or NULL */
	char *probe_path;    /* EVENT_UPROBE */
	char *probe_symbol;  /* EVENT_UPROBE and EVENT_KPROBE; may end in +OFFSET, or be 0xOFFSET */
	char *trace_system;  /* EVENT_TRACEPOINT */
	char *trace_format;  /* EVENT_TRACEPOINT: the contents of its format file */
	const struct aux_driver *aux; /* EVENT_AUX */
};

struct event_specs {
	struct event_spec *items;
	size_t count, capacity;
};

/* Appends every event that the text names: lists, groups, globs, and one for each core PMU. */
struct error *event_parse(const struct host *host, const char *text, struct event_specs *out)
	MUST_USE;
void event_specs_clear(struct event_specs *specs);
