/*
 * One or more perf.data files, read as one. There are two ways through it, and a recording takes
 * one of them, once: sample by sample (recording_next), or a file at a time (file.h).
 */
#pragma once

#include "client/link/link.h"
#include "client/recording/options.h"
#include "client/symbols/symbols.h"
#include "common/perfdata/reader.h"
#include "common/perfdata/trigger_note.h"

struct recording;
struct recording_file;

/* The events of one name in all files. */
struct recorded_event {
	char *name;
	size_t index; /* in the summary's `events` */
	struct perf_event_attr attr;
	bool selected;		  /* by --event */
	bool knows_cpu;		  /* in at least one file */
	uint64_t samples, period; /* that passed the filters */
};

/* It has no samples: it is there for mappings, tasks and the like. */
static inline bool event_is_sideband(const struct recorded_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* Nothing was recorded between these wall-clock times. */
struct recorded_gap {
	char *cause;
	uint64_t start, end;
};

/* Complete once the recording has been read. Only `samples` and the times heed the filters. */
struct recording_summary {
	uint64_t samples;
	uint64_t first_time, last_time; /* as in records */
	uint64_t first_wall, last_wall; /* 0 when a file does not know the wall clock */
	uint64_t lost, lost_sideband;
	uint64_t truncated; /* stacks */
	uint64_t aux_lost;  /* times that an AUX buffer was full */
	size_t files;
	VECTOR(struct recorded_event *) events;
	VECTOR(struct recorded_gap) gaps;
	VECTOR(struct trigger_note) triggers;
};

/* Valid until the next one. */
struct recorded_sample {
	struct sample data; /* for a member of a sampled group, `period` is how much it grew */
	const struct recorded_event *event;
	const struct perf_event_attr *attr;
	struct thread *thread;
	const char *comm; /* never empty: ":TID" when unknown, as perf has it */
	uint64_t wall;	  /* 0 when unknown */
	struct recording_file *file;
};

/* As many words as a record can hold, and the sample's own address. */
#define STACK_FRAMES_MAX (UINT16_MAX / sizeof(uint64_t) + 1)

enum frame_mode { FRAME_USER, FRAME_KERNEL, FRAME_FOREIGN /* a guest's or a hypervisor's */ };

struct stack_frame {
	const struct location *location; /* of the byte before `address`, if that is a return */
	uint64_t address;		 /* in the process */
	uint32_t index; /* the location's, which saves a hot loop from touching it */
	uint8_t mode;	/* enum frame_mode */
	bool is_return;
};

/* Leaf first, and never empty. Valid until the next sample. */
struct stack {
	const struct stack_frame *frames;
	size_t depth;
	size_t shared;	/* its last frames are those of the stack that was given before it */
	bool truncated; /* it did not reach its root */
	bool lasting;	/* none of its code is replaced later, as JIT code may be */
};

/*
 * `sources` are words of a command line. The daemon is asked only about a word that may be a
 * session's name. The options outlive the recording.
 */
struct error *recording_open(const struct reading_options *options,
			     const struct link_address *daemon, char *const *sources, size_t count,
			     struct recording **ret) MUST_USE;
void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording, recording_free)

/* The next sample that passes the filters, by time. *ret is NULL at the end. */
struct error *recording_next(struct recording *recording, const struct recorded_sample **ret)
	MUST_USE;
/* Of the sample just given: its call chain, its unwound stack memory, or its address alone. */
const struct stack *recording_stack(struct recording *recording);
/* A hash of all that decides that stack, if it is `lasting`. It is far less work than the stack. */
uint64_t recording_stack_hash(const struct recording *recording);
/* That stack without its callers. */
const struct stack *recording_leaf(struct recording *recording);
/* What a kernel address meant at the time of that sample. */
const struct location *recording_kernel_location(struct recording *recording, uint64_t address);
/* For a view that writes to the terminal as it reads. */
void recording_hide_progress(struct recording *recording);
/* Call last: logs any damage, loss and missing binaries, once for the whole recording. */
void recording_print_notes(struct recording *recording);

/* Known as soon as it is open: AUXTRACE_INTEL_PT if any file has that, else another type or 0. */
uint32_t recording_aux_type(const struct recording *recording);
const struct recording_summary *recording_summary(const struct recording *recording);
/* Whether the files opened so far have a gap between two wall-clock times. */
bool recording_has_gap(const struct recording *recording, uint64_t since, uint64_t until);
const struct reading_options *recording_options(const struct recording *recording);
struct symbols *recording_symbols(const struct recording *recording);
/* The sources as the user wrote them, for a title. */
const char *recording_title(const struct recording *recording);
