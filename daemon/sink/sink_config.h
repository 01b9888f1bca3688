/* What a sink is started with and is handed, for the files behind sink.h. */
#pragma once

#include "common/host/event.h"
#include "common/perfdata/clock.h"
#include "common/perfdata/compose.h"
#include "common/protocol/options.h"
#include "daemon/sink/notice.h"

struct catalog;
struct frame_reader;
struct sink;
struct stack_source;
struct trace_loan;

struct sink_event {
	const struct event_spec *spec; /* whose attr is as opened; outlives the sink */
	const struct stack_source *stacks;
	bool captured; /* the frame reader runs at its samples */
};

/* The sink copies this struct. What it points to outlives the sink. */
struct sink_config {
	const char *session;
	const struct session_options *options;
	const struct host *host;
	struct catalog *catalog;
	struct frame_reader *frame_reader; /* may be NULL */
	struct stack_reader *stack_reader; /* may be NULL */
	int dir_fd;			   /* the session's directory */
	uint64_t first_sequence;
	bool awaits_disk; /* failing to create the first file is a NOTICE_DISK_FAULT, not an error
			   */
	struct session_totals *totals; /* the sink adds `truncated`, and what it has to drop */
	struct notifier notifier;

	const struct sink_event *events; /* with at most one EVENT_AUX and one EVENT_SIDEBAND */
	size_t event_count;
	bool per_cpu;			   /* one buffer for each CPU, not for each thread */
	bool cpu_wide;			   /* the events are on CPUs or a cgroup, not on tasks */
	struct time_conversion conversion; /* valid when times are not CLOCK_MONOTONIC */
	struct clock_pair start;
};

/* Trace bytes of one AUX buffer, in two pieces where it wraps. */
struct aux_chunk {
	uint32_t index; /* of the buffer; never used again for another CPU or thread */
	int32_t cpu, tid;
	uint64_t offset;    /* of the first byte, counted over the buffer's life */
	uint64_t reference; /* the CPU's counter when it was copied */
	bool snapshot;	    /* all of an overwritten buffer, oldest first, from mid-packet */
	bool gap_after;	    /* trace is missing after these bytes */
	bool blocked;	    /* that is because the CPU could not trace, not for lack of room */
	bool last;	    /* the buffer is gone; there may be no bytes */
	const void *data[2];
	size_t size[2];
	struct trace_loan *loan; /* of the first piece, when there is no second; or NULL */
};

struct output_switch {
	enum file_reason reason;
	uint64_t request;	     /* for the NOTICE_FILE that answers it, or 0 */
	struct trigger_note trigger; /* the sink fills in covers_call */
};
