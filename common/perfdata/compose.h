/*
 * Makes records as the kernel would. Every event that tracerd opens has COMPOSED_SAMPLE_TYPE and
 * sample_id_all, so all of its records other than samples end in the same trailer.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/perfdata/record.h"

#define COMPOSED_SAMPLE_TYPE                                                                       \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU)

#define READ_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct sample_head {
	struct perf_event_header header;
	uint64_t id, ip;
	int32_t pid, tid;
	uint64_t time;
};

struct record_trailer {
	int32_t pid, tid;
	uint64_t time;
	int32_t cpu, reserved;
	uint64_t id;
};

/* For a kernel record of one of tracerd's own events. */
static inline const struct record_trailer *composed_trailer(const struct perf_event_header *record)
{
	return (const struct record_trailer *)((const char *)record + record->size) - 1;
}

static inline uint64_t composed_time(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SAMPLE ? ((const struct sample_head *)record)->time
						  : composed_trailer(record)->time;
}

/* The id of a sample's cgroup, or 0. tracerd asks for none of the fields that would follow it. */
static inline uint64_t composed_cgroup(const struct perf_event_attr *attr,
				       const struct perf_event_header *sample)
{
	return attr->sample_type & PERF_SAMPLE_CGROUP
		       ? ((const uint64_t *)sample)[sample->size / sizeof(uint64_t) - 1]
		       : 0;
}

/* What follows the head and the data address, in a sample that has PERF_SAMPLE_PERIOD. */
struct sample_rate {
	int32_t cpu, reserved;
	uint64_t period;
};

static inline struct sample_rate *composed_rate(const struct perf_event_attr *attr,
						struct sample_head *head)
{
	return (void *)((uint64_t *)(head + 1) + !!(attr->sample_type & PERF_SAMPLE_ADDR));
}

/* Takes the first of whole records that this program has put together. */
static inline const struct perf_event_header *records_next(struct cursor *records)
{
	return cursor_bytes(records, ((const struct perf_event_header *)records->at)->size);
}

/* What is to become of a sample's stack. */
struct stack_replacement {
	const uint64_t *callchain; /* NULL keeps the sample's own */
	size_t callchain_length;
	bool keeps_user_state; /* the registers, and the first `stack_bytes` of the stack memory */
	size_t stack_bytes;    /* at most what the sample has */
};

/*
 * Appends a copy of a sample with another stack, and with every other field as it was. `sample` is
 * what sample_parse made of `record`. False, with nothing added, if the copy is too large a record.
 */
bool sample_replace_stack(struct buffer *out, const struct perf_event_header *record,
			  const struct sample *sample, const struct stack_replacement *stack);
/* Appends a LOST_SAMPLES record, or a LOST record for records other than samples. */
void compose_loss(struct buffer *out, bool of_samples, uint64_t count,
		  const struct record_origin *origin);

/*
 * Starts a record at the end of `out`, whose size is a multiple of 8. Append the body, then call
 * compose_end with the result. A NULL origin leaves the trailer out.
 */
size_t compose_begin(struct buffer *out, uint32_t type, uint16_t misc);
void compose_end(struct buffer *out, size_t start, const struct record_origin *origin);

/* MMAP2, with the build id when there is one. */
void compose_mmap(struct buffer *out, const struct mmap_record *mmap,
		  const struct record_origin *origin);
void compose_comm(struct buffer *out, const struct comm_record *comm,
		  const struct record_origin *origin);
void compose_cgroup(struct buffer *out, const struct cgroup_record *cgroup,
		    const struct record_origin *origin);
/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void compose_task(struct buffer *out, uint32_t type, const struct task_record *task,
		  const struct record_origin *origin);
