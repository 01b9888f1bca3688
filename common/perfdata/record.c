#include "common/perfdata/record.h"

#include "common/base/memory.h"

#include <sys/mman.h>

#define ORIGIN_FIELDS                                                                              \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
/* The fields of one word each that come before a sample's counter values and its call chain. */
#define LEADING_FIELDS (ORIGIN_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)
/* PERF_SAMPLE_BRANCH_COUNTERS, of Linux 6.8: one more word for each branch. */
#define BRANCH_COUNTERS (1ULL << 19)

static const struct record_origin unknown_origin = {.pid = -1, .tid = -1, .cpu = -1};

static inline uint64_t word_if(struct cursor *body, uint64_t present)
{
	return present ? cursor_u64(body) : 0;
}

static inline void read_task_and_time(struct cursor *body, uint64_t type, struct record_origin *out)
{
	if (type & PERF_SAMPLE_TID) {
		out->pid = (int32_t)cursor_u32(body);
		out->tid = (int32_t)cursor_u32(body);
	}
	out->time = word_if(body, type & PERF_SAMPLE_TIME);
}

static inline void read_id_and_cpu(struct cursor *body, uint64_t type, struct record_origin *out)
{
	if (type & PERF_SAMPLE_ID)
		out->id = cursor_u64(body);
	word_if(body, type & PERF_SAMPLE_STREAM_ID);
	if (type & PERF_SAMPLE_CPU)
		out->cpu = (int32_t)(uint32_t)cursor_u64(body);
}

static inline __attribute__((always_inline)) void read_sample_head(struct cursor *body,
								   uint64_t type,
								   struct record_origin *origin,
								   uint64_t *ip, uint64_t *address)
{
	*origin = unknown_origin;
	origin->id = word_if(body, type & PERF_SAMPLE_IDENTIFIER);
	*ip = word_if(body, type & PERF_SAMPLE_IP);
	read_task_and_time(body, type, origin);
	*address = word_if(body, type & PERF_SAMPLE_ADDR);
	read_id_and_cpu(body, type, origin);
}

static struct cursor read_counter_values(struct cursor *body, uint64_t format)
{
	struct cursor whole = *body;
	size_t words_each = 1U + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;

	word_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	word_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	cursor_array(body, count, words_each * sizeof(uint64_t));
	return cursor_slice(&whole, whole.left - body->left);
}

static struct cursor read_branches(struct cursor *body, uint64_t type)
{
	uint64_t count = cursor_u64(body);

	word_if(body, type & PERF_SAMPLE_BRANCH_HW_INDEX);

	const void *entries = cursor_array(body, count, sizeof(struct perf_branch_entry));

	if (type & BRANCH_COUNTERS)
		cursor_array(body, count, sizeof(uint64_t));
	return cursor_over(entries, entries ? count * sizeof(struct perf_branch_entry) : 0);
}

/* The words that follow must stay aligned, as the kernel keeps them. */
static const uint64_t *read_words(struct cursor *body, uint64_t count)
{
	if ((uintptr_t)body->at % sizeof(uint64_t))
		cursor_fail(body);
	return cursor_array(body, count, sizeof(uint64_t));
}

static inline size_t read_callchain(struct cursor *body, const uint64_t **ret)
{
	uint64_t length = cursor_u64(body);

	*ret = read_words(body, length);
	return *ret ? length : 0;
}

static const uint64_t *read_registers(struct cursor *body, uint64_t mask, uint64_t *abi)
{
	*abi = cursor_u64(body);
	return *abi ? read_words(body, (uint64_t)__builtin_popcountll(mask)) : NULL;
}

static struct cursor read_user_stack(struct cursor *body)
{
	uint64_t size = cursor_u64(body);
	struct cursor stack = cursor_slice(body, size);
	uint64_t used = word_if(body, size);

	stack.left = MIN(stack.left, used);
	return stack;
}

static void read_sample_tail(struct cursor *body, const struct perf_event_attr *attr,
			     struct sample *out)
{
	uint64_t type = attr->sample_type, abi;

	out->weight = word_if(body, type & PERF_SAMPLE_WEIGHT_TYPE);
	if (type & PERF_SAMPLE_WEIGHT_STRUCT)
		out->weight = (uint32_t)out->weight;
	out->data_source = word_if(body, type & PERF_SAMPLE_DATA_SRC);
	word_if(body, type & PERF_SAMPLE_TRANSACTION);
	if (type & PERF_SAMPLE_REGS_INTR)
		read_registers(body, attr->sample_regs_intr, &abi);
	word_if(body, type & PERF_SAMPLE_PHYS_ADDR);
	out->cgroup = word_if(body, type & PERF_SAMPLE_CGROUP);
	word_if(body, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	word_if(body, type & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (type & PERF_SAMPLE_AUX)
		out->aux = cursor_slice(body, cursor_u64(body));
}

static inline uint16_t offset_in(const struct perf_event_header *record, const struct cursor *body)
{
	return (uint16_t)(record->size - body->left);
}

bool sample_parse(const struct perf_event_attr *attr, const struct perf_event_header *record,
		  struct sample *ret)
{
	struct cursor body = record_body(record);
	uint64_t type = attr->sample_type;
	struct sample_spans *spans = &ret->spans;

	*ret = (struct sample){.misc = record->misc,
			       .period = attr->freq ? 1 : attr->sample_period};
	read_sample_head(&body, type, &ret->origin, &ret->ip, &ret->address);
	if (type & PERF_SAMPLE_PERIOD)
		ret->period = cursor_u64(&body);
	if (type & PERF_SAMPLE_READ)
		ret->read_values = read_counter_values(&body, attr->read_format);
	spans->callchain.start = offset_in(record, &body);
	if (type & PERF_SAMPLE_CALLCHAIN)
		ret->callchain_length = read_callchain(&body, &ret->callchain);
	spans->callchain.end = offset_in(record, &body);
	if (type & PERF_SAMPLE_RAW)
		ret->raw = cursor_slice(&body, cursor_u32(&body));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		ret->branches = read_branches(&body, attr->branch_sample_type);
	spans->user_registers.start = offset_in(record, &body);
	if (type & PERF_SAMPLE_REGS_USER)
		ret->user_registers = read_registers(&body, attr->sample_regs_user, &ret->user_abi);
	spans->user_registers.end = spans->user_stack.start = offset_in(record, &body);
	if (type & PERF_SAMPLE_STACK_USER)
		ret->user_stack = read_user_stack(&body);
	spans->user_stack.end = offset_in(record, &body);
	if (body.left)
		read_sample_tail(&body, attr, ret);
	return !body.failed;
}

size_t sample_parse_callchain(const struct perf_event_attr *attr,
			      const struct perf_event_header *record, const uint64_t **ret)
{
	struct cursor body = record_body(record);

	if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
		return 0;
	cursor_array(&body, (uint64_t)__builtin_popcountll(attr->sample_type & LEADING_FIELDS),
		     sizeof(uint64_t));
	if (attr->sample_type & PERF_SAMPLE_READ)
		read_counter_values(&body, attr->read_format);
	return read_callchain(&body, ret);
}

bool record_parse_origin(const struct perf_event_attr *attr, const struct perf_event_header *record,
			 struct record_origin *ret)
{
	struct cursor body = record_body(record);
	uint64_t type = attr->sample_type, ip, address;

	if (record->type == PERF_RECORD_SAMPLE) {
		read_sample_head(&body, type, ret, &ip, &address);
		return !body.failed;
	}
	*ret = unknown_origin;
	if (!attr->sample_id_all)
		return true;

	size_t size = (size_t)__builtin_popcountll(type & ORIGIN_FIELDS) * sizeof(uint64_t);

	if (size > body.left)
		return false;
	cursor_bytes(&body, body.left - size);
	read_task_and_time(&body, type, ret);
	read_id_and_cpu(&body, type, ret);
	if (type & PERF_SAMPLE_IDENTIFIER)
		ret->id = cursor_u64(&body);
	return true;
}

static void read_file_identity(struct cursor *body, struct mmap_record *out)
{
	if (out->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		size_t size = cursor_u32(body) & 0xff;
		const void *bytes = cursor_bytes(body, BUILD_ID_MAX);

		out->build_id = build_id_from(bytes, bytes ? size : 0);
	} else {
		out->device_major = cursor_u32(body);
		out->device_minor = cursor_u32(body);
		out->inode = cursor_u64(body);
		out->inode_generation = cursor_u64(body);
	}
}

bool mmap_record_parse(const struct perf_event_header *record, struct mmap_record *ret)
{
	struct cursor body = record_body(record);

	*ret = (struct mmap_record){.misc = record->misc};
	ret->pid = (int32_t)cursor_u32(&body);
	ret->tid = (int32_t)cursor_u32(&body);
	ret->start = cursor_u64(&body);
	ret->length = cursor_u64(&body);
	ret->offset = cursor_u64(&body);
	if (record->type == PERF_RECORD_MMAP2) {
		read_file_identity(&body, ret);
		ret->protection = cursor_u32(&body);
		ret->flags = cursor_u32(&body);
	} else {
		ret->protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ
									    : PROT_READ | PROT_EXEC;
	}
	ret->path = cursor_text(&body);
	return !body.failed;
}

bool comm_record_parse(const struct perf_event_header *record, struct comm_record *ret)
{
	struct cursor body = record_body(record);

	ret->pid = (int32_t)cursor_u32(&body);
	ret->tid = (int32_t)cursor_u32(&body);
	ret->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	ret->name = cursor_text(&body);
	return !body.failed;
}

bool task_record_parse(const struct perf_event_header *record, struct task_record *ret)
{
	struct cursor body = record_body(record);

	ret->pid = (int32_t)cursor_u32(&body);
	ret->parent_pid = (int32_t)cursor_u32(&body);
	ret->tid = (int32_t)cursor_u32(&body);
	ret->parent_tid = (int32_t)cursor_u32(&body);
	ret->time = cursor_u64(&body);
	ret->synthetic = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	return !body.failed;
}

bool cgroup_record_parse(const struct perf_event_header *record, struct cgroup_record *ret)
{
	struct cursor body = record_body(record);

	ret->id = cursor_u64(&body);
	ret->path = cursor_text(&body);
	return !body.failed;
}
