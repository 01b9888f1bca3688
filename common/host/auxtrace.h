/*
 * PMUs that write a hardware trace to an AUX buffer. Everything that is particular to one of them
 * is in its driver, and aux_drivers.h lists those.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/host/event_spec.h"
#include "common/perfdata/clock.h"

struct pmu;

enum aux_switch_source {
	AUX_SWITCHES_NONE,
	AUX_SWITCHES_TRACEPOINT,
	AUX_SWITCHES_PER_TASK,
	AUX_SWITCHES_CPU_WIDE,
};

/* What a decoder needs to know about how a trace was recorded. */
struct aux_recording {
	const struct perf_event_attr *attr;
	struct time_conversion conversion;
	enum aux_switch_source switches;
	bool snapshot; /* overwrite mode */
	bool per_cpu;
	const char *filter; /* as given to the kernel, or NULL */
};

/* A place in a trace where decoding can begin: for Intel PT, PSB to PSBEND. */
struct aux_sync {
	size_t start, end; /* offsets in the range that was searched; `end` is past its last byte */
	uint64_t counter;  /* its timestamp, in the CPU's counter; 0 when it has none */
};

struct aux_driver {
	const char *pmu;	/* the name in sysfs, where "_" and a number may follow it */
	const char *title;	/* for people: "Intel PT" */
	const char *absent;	/* a sentence on why a machine may lack it */
	const char *untimed;	/* the term that turns its timestamps off */
	uint32_t auxtrace_type; /* in AUXTRACE_INFO */
	bool only_on_arm;
	/*
	 * Not 0 if its bytes come in fragments, one for each AUX record, that each decode alone. A
	 * fragment may not come until its event stops, so that is done after this many nanoseconds.
	 */
	uint64_t flush_interval;

	/* For event_parse: the config before the user's terms, and a check of it after them. */
	void (*set_defaults)(const struct pmu *pmu, struct perf_event_attr *attr);
	struct error *(*check)(const struct pmu *pmu, const struct perf_event_attr *attr);
	/* For a PMU that samples; else NULL. It turns a period of 0 into its default. */
	struct error *(*fit_period)(const struct host *host, struct perf_event_attr *attr);

	/* Whether the trace carries the CPU's counter, without which CPUs can't be put in order. */
	bool (*has_timestamps)(const struct host *host, const struct perf_event_attr *attr);
	/* Whether it tells by itself which thread it is of. NULL if it never does. */
	bool (*names_threads)(const struct host *host, const struct perf_event_attr *attr);
	/* Appends AUXTRACE_INFO's 64-bit words: what follows its type and reserved fields. */
	struct error *(*add_info)(const struct host *host, const struct aux_recording *recording,
				  struct buffer *out);

	/* Only a sync point that lies whole in the range counts. False when there is none. */
	bool (*find_first_sync)(const void *data, size_t size, struct aux_sync *ret);
	/* NULL with a `flush_interval`. */
	bool (*find_last_sync)(const void *data, size_t size, struct aux_sync *ret);
};
