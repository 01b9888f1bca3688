/*
 * The kernel's records, taken apart. A record is 8-byte aligned and holds `size` readable bytes;
 * nothing else about it is trusted. Results point into the record. Each parser returns false
 * for a record that is too short for what it claims.
 */
#pragma once

#include "common/base/build_id.h"
#include "common/base/cursor.h"
#include "common/perfdata/format.h"

#define TASK_NAME_SIZE 16

/* What every record says about itself. A field that the event did not ask for is -1 or 0. */
struct record_origin {
	uint64_t id, time;
	int32_t pid, tid, cpu;
};

/* Bytes of a record, counted from its header. A field that is absent has an empty span. */
struct record_span {
	uint16_t start, end;
};

/* Where the fields that make up a sample's stack lie, each with its length words. */
struct sample_spans {
	struct record_span callchain, user_registers, user_stack;
};

struct sample {
	struct record_origin origin;
	uint16_t misc; /* the header's: CPU mode and exactness */
	uint64_t ip, address;
	uint64_t period;	   /* the event's fixed one when the record has none */
	struct cursor read_values; /* laid out by the event's read_format */
	const uint64_t *callchain; /* leaf first, with PERF_CONTEXT_ markers */
	size_t callchain_length;
	struct cursor raw;		/* a tracepoint's fields */
	struct cursor branches;		/* struct perf_branch_entry, newest first */
	uint64_t user_abi;		/* PERF_SAMPLE_REGS_ABI_; NONE for a kernel thread */
	const uint64_t *user_registers; /* one for each bit of sample_regs_user */
	struct cursor user_stack;	/* only the bytes that the kernel could copy */
	uint64_t weight, data_source, cgroup;
	struct cursor aux;
	struct sample_spans spans;
};

/* MMAP and MMAP2. A record has a build id or the file's identity, never both. */
struct mmap_record {
	int32_t pid, tid; /* pid -1: the kernel */
	uint16_t misc;
	uint64_t start, length, offset;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	struct build_id build_id;
	uint32_t protection, flags;
	const char *path;
};

struct comm_record {
	int32_t pid, tid;
	bool exec;
	const char *name;
};

/* FORK and EXIT. */
struct task_record {
	int32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
	bool synthetic; /* a recorder made it up, so the child inherits nothing */
};

struct cgroup_record {
	uint64_t id;
	const char *path; /* below the root of the hierarchy, starting with a slash */
};

static inline struct cursor record_body(const struct perf_event_header *record)
{
	return cursor_over(record + 1,
			   record->size > sizeof(*record) ? record->size - sizeof(*record) : 0);
}

bool sample_parse(const struct perf_event_attr *attr, const struct perf_event_header *record,
		  struct sample *ret);
/* The call chain alone, at less cost than sample_parse. Gives its length, or 0 without one. */
size_t sample_parse_callchain(const struct perf_event_attr *attr,
			      const struct perf_event_header *record, const uint64_t **ret);
/* For a kernel record of any type, samples included. */
bool record_parse_origin(const struct perf_event_attr *attr, const struct perf_event_header *record,
			 struct record_origin *ret);
bool mmap_record_parse(const struct perf_event_header *record, struct mmap_record *ret);
bool comm_record_parse(const struct perf_event_header *record, struct comm_record *ret);
bool task_record_parse(const struct perf_event_header *record, struct task_record *ret);
bool cgroup_record_parse(const struct perf_event_header *record, struct cgroup_record *ret);
