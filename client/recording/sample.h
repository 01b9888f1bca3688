/* One sample of a recording, and its stack. */
#pragma once

#include "client/recording/file.h"
#include "client/recording/wait.h"

/* Valid until the next one. */
struct recorded_sample {
	struct sample data; /* for a member of a sampled group, `period` is how much it grew */
	const struct recorded_event *event;
	const struct perf_event_attr *attr;
	bool measures_cpu; /* its period is CPU time that no other selected event counts too */
	struct recorded_wait wait; /* for a wait, `period` is its part within the range */
	struct operation operation;
	struct thread *thread;
	const char *comm;      /* never empty: ":TID" when unknown, as perf has it */
	uint64_t wall, steady; /* see file_clock.h and plan_time; `wall` is 0 when unknown */
	struct recording_file *file;
	struct stack_input input;
	struct address_chain chain;
	size_t depth;		   /* the most frames that its reader looks at */
	const struct stack *stack; /* NULL unless it has been located already */
	/* For a group: a hash of all that its grouping sees of the stack. Else 0. */
	uint64_t stack_meaning;

	/* Once it has passed the filters. A sum must go by the tally, and not by `data.period`. */
	struct tally tally;
	bool grouped; /* it stands for a group of like samples; see digest/grouping.h */
};

/* sample_parse, with the period that the event implies where the record has none. */
static inline bool sample_of_record(const struct perfdata_record *record, struct sample *ret)
{
	const struct perf_event_attr *attr = &record->event->attr;

	if (!sample_parse(attr, record->header, ret))
		return false;
	/* The kernel turns a clock's frequency into this fixed period. */
	if (!(attr->sample_type & PERF_SAMPLE_PERIOD) && attr->freq && attr->sample_freq &&
	    event_is_clock(attr))
		ret->period = NS_PER_S / attr->sample_freq;
	return true;
}

/* Its call chain, its unwound stack memory, or its address alone. Valid until the next stack. */
static inline const struct stack *sample_stack(const struct recorded_sample *sample)
{
	return sample->stack
		       ?: locator_stack(sample->file->context->code->locator, &sample->input,
					&sample->chain, sample->depth);
}

/* That stack without its callers. */
static inline const struct stack *sample_leaf(const struct recorded_sample *sample)
{
	return sample->stack
		       ?: locator_stack(sample->file->context->code->locator, &sample->input,
					&sample->chain, 1);
}

/* A hash of all that decides that stack, if it has no `until`. It is far less work than the stack.
 */
static inline uint64_t sample_stack_hash(const struct recorded_sample *sample)
{
	return locator_hash(sample->file->context->code->locator, &sample->input, &sample->chain);
}

/* What a kernel address meant at the time of the sample. */
static inline const struct location *sample_kernel_location(const struct recorded_sample *sample,
							    uint64_t address)
{
	return locator_address(sample->file->context->code->locator, &sample->input, FRAME_KERNEL,
			       address);
}

/* The same for code of either mode, where only its address tells which. */
static inline const struct location *sample_location(const struct recorded_sample *sample,
						     uint64_t address)
{
	return locator_address(sample->file->context->code->locator, &sample->input,
			       stack_input_mode(&sample->input, address), address);
}
