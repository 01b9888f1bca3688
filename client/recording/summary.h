/* What a recording holds beside its stacks: its events, its times, and what is missing from it. */
#pragma once

#include "client/recording/intervals.h"
#include "client/recording/operation.h"
#include "common/base/error.h"
#include "common/perfdata/event_kinds.h"
#include "common/perfdata/reader_info.h"
#include "common/perfdata/trigger_note.h"

/* A sum of periods. A month of a fleet's cycles does not fit in 64 bits. */
typedef unsigned __int128 amount_t;

/* The sums of counter_note. The periods in the files have been scaled already. */
struct counter_time {
	amount_t enabled, running, unscaled;
};

/* The events of one name in all files. */
struct recorded_event {
	char *name;
	size_t index; /* in the summary's `events` */
	struct perf_event_attr attr;
	struct strings fields; /* a tracepoint's, by name */
	uint64_t fields_id;    /* the tracepoint whose format they were last taken from */
	bool selected;	       /* by --event */
	bool is_trace;	       /* it fills an AUX buffer */
	bool knows_cpu;	       /* in at least one file */
	bool lacks_periods;    /* in some file it has a frequency, and its samples have no period */
	uint64_t samples;      /* that passed the filters */
	uint64_t weightless;   /* those of them whose period is 0 */
	amount_t period;       /* their sum */
	struct counter_time counter;	    /* like the losses, of all of each file that was read */
	struct operation_fields operations; /* in at least one file */
};

static inline bool event_is_multiplexed(const struct recorded_event *event)
{
	return event->selected && event->counter.running < event->counter.enabled;
}

/* The part of its time enabled that it had a counter. Some of that time must be known. */
static inline double event_running_percent(const struct recorded_event *event)
{
	return 100 * (double)event->counter.running / (double)event->counter.enabled;
}

/* It has no samples: it is there for mappings, tasks and the like. */
static inline bool event_is_sideband(const struct recorded_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* Nothing was recorded between these wall-clock times. */
struct recorded_gap {
	char *cause;
	char *host; /* NULL unless it is one host's among a fleet's */
	uint64_t start, end;
	uint64_t length; /* which the two times don't give if the clock was set between them */
};

/* The wall clock was set while it showed `wall`. */
struct clock_step {
	uint64_t wall;
	int64_t by;
	uint64_t steady; /* the same moment */
};

/*
 * All zeros is empty. It is complete once the recording has been read. The losses count all of each
 * file that was read, whatever the filters.
 */
struct recording_summary {
	char *title; /* the sources as the user wrote them */
	size_t files;
	bool knows_wall_clock; /* all of them do */
	bool growing;	       /* one of them is still being written */
	uint64_t resolution;   /* it has only sums over times of this length; 0: single samples */
	VECTOR(struct recorded_event *) events;
	struct event_entry *events_by_name;
	struct strings label_keys; /* of its sessions' labels */

	/* Of what passed the filters. */
	uint64_t samples;
	bool timed;			     /* there are such times */
	uint64_t first_time, last_time;	     /* as in records */
	uint64_t first_wall, last_wall;	     /* 0 when a file does not know the wall clock */
	uint64_t first_steady, last_steady;  /* see file_clock.h; as in records where that is 0 */
	uint64_t out_of_range, filtered_out; /* the samples that did not pass */

	struct intervals recorded; /* steady times in the range that were recorded, idle or not */
	uint64_t recorded_ns;

	uint64_t lost, lost_sideband;
	uint64_t truncated;	/* stacks */
	uint64_t aux_lost;	/* times that an AUX buffer was full */
	uint64_t decode_errors; /* in a trace */
	VECTOR(struct recorded_gap) gaps;
	VECTOR(struct clock_step) steps;
	VECTOR(struct trigger_note) triggers;
	struct strings warnings; /* whole sentences */
	size_t damage_warnings;	 /* so many of the first tell of damaged or missing files */
};

void summary_clear(struct recording_summary *summary);

/* Takes in the keys of a file's KEY=VALUE labels. */
void summary_add_labels(struct recording_summary *summary, const struct strings *labels);
/* The event of that name. A new one is selected, and has no samples. */
struct recorded_event *summary_event(struct recording_summary *summary, const char *name,
				     const struct perf_event_attr *attr);
/* Takes in the time of something that passed the filters. `wall` is 0 when unknown. */
static inline void summary_add_time(struct recording_summary *summary, uint64_t time, uint64_t wall,
				    uint64_t steady)
{
	if (!summary->timed) {
		summary->timed = true;
		summary->first_time = time;
		summary->first_wall = wall;
		summary->first_steady = steady;
	}
	summary->first_time = MIN(summary->first_time, time);
	summary->first_wall = MIN(summary->first_wall, wall);
	summary->first_steady = MIN(summary->first_steady, steady);
	summary->last_time = MAX(summary->last_time, time);
	summary->last_wall = summary->first_wall ? MAX(summary->last_wall, wall) : 0;
	summary->last_steady = MAX(summary->last_steady, steady);
}

/* From the first of those times to the last. */
static inline uint64_t summary_length(const struct recording_summary *summary)
{
	return summary->last_steady - summary->first_steady;
}

/* "The recording has 5 lost samples, 1 gap.", or NULL if it is whole. The caller frees it. */
char *summary_describe_losses(const struct recording_summary *summary);
/* Takes the error, as a warning. */
void summary_warn(struct recording_summary *summary, struct error *error);
/* What the wall clock showed at a steady time. */
uint64_t summary_wall_time(const struct recording_summary *summary, uint64_t steady);
/* The reverse. Of a time that the clock showed twice, it gives the first. */
uint64_t summary_steady_time(const struct recording_summary *summary, uint64_t wall);
/* Whether there is a gap between two wall-clock times. */
bool summary_has_gap(const struct recording_summary *summary, uint64_t since, uint64_t until);
