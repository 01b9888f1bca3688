#include "common/perfdata/compose.h"

#include <limits.h>

size_t composed_call_chain(const struct perf_event_attr *attr,
			   const struct perf_event_header *record, const uint64_t **ret)
{
	struct cursor body = record_body(record);
	struct sample sample;

	if (attr->sample_type & PERF_SAMPLE_READ) {
		bool whole = sample_parse(attr, record, &sample);

		*ret = sample.callchain;
		return whole ? sample.callchain_length : 0;
	}
	cursor_array(&body, (uint64_t)__builtin_popcountll(attr->sample_type & FIELDS_BEFORE_CHAIN),
		     sizeof(uint64_t));

	uint64_t length = cursor_u64(&body);

	*ret = cursor_array(&body, length, sizeof(uint64_t));
	return body.failed ? 0 : length;
}

size_t compose_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = {.type = type, .misc = misc};
	size_t start = out->size;

	buffer_add(out, &header, sizeof(header));
	return start;
}

void compose_end(struct buffer *out, size_t start, const struct record_origin *origin)
{
	buffer_add_zeros(out, ALIGN_UP(out->size - start, 8) - (out->size - start));
	if (origin) {
		struct record_trailer trailer = {
			.pid = origin->pid,
			.tid = origin->tid,
			.time = origin->time,
			.cpu = origin->cpu,
			.id = origin->id,
		};

		buffer_add(out, &trailer, sizeof(trailer));
	}

	uint16_t size = (uint16_t)(out->size - start);

	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

static void add_name(struct buffer *out, const char *name, size_t size_limit)
{
	buffer_add(out, name, strnlen(name, size_limit - 1));
	buffer_add_char(out, '\0');
}

void compose_mmap(struct buffer *out, const struct mmap_record *mmap,
		  const struct record_origin *origin)
{
	uint16_t misc = mmap->misc & (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;

	if (mmap->build_id.size)
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;

	size_t start = compose_begin(out, PERF_RECORD_MMAP2, misc);

	buffer_add_u32(out, (uint32_t)mmap->pid);
	buffer_add_u32(out, (uint32_t)mmap->tid);
	buffer_add_u64(out, mmap->start);
	buffer_add_u64(out, mmap->length);
	buffer_add_u64(out, mmap->offset);
	if (mmap->build_id.size) {
		buffer_add_u32(out, mmap->build_id.size);
		buffer_add(out, mmap->build_id.bytes, BUILD_ID_MAX);
	} else {
		buffer_add_u32(out, mmap->device_major);
		buffer_add_u32(out, mmap->device_minor);
		buffer_add_u64(out, mmap->inode);
		buffer_add_u64(out, mmap->inode_generation);
	}
	buffer_add_u32(out, mmap->protection);
	buffer_add_u32(out, mmap->flags);
	add_name(out, mmap->path, PATH_MAX);
	compose_end(out, start, origin);
}

void compose_comm(struct buffer *out, const struct comm_record *comm,
		  const struct record_origin *origin)
{
	size_t start =
		compose_begin(out, PERF_RECORD_COMM, comm->exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	buffer_add_u32(out, (uint32_t)comm->pid);
	buffer_add_u32(out, (uint32_t)comm->tid);
	add_name(out, comm->name, TASK_NAME_SIZE);
	compose_end(out, start, origin);
}

void compose_task(struct buffer *out, uint32_t type, const struct task_record *task,
		  const struct record_origin *origin)
{
	size_t start = compose_begin(out, type, task->synthetic ? PERF_RECORD_MISC_FORK_EXEC : 0);

	buffer_add_u32(out, (uint32_t)task->pid);
	buffer_add_u32(out, (uint32_t)task->parent_pid);
	buffer_add_u32(out, (uint32_t)task->tid);
	buffer_add_u32(out, (uint32_t)task->parent_tid);
	buffer_add_u64(out, task->time);
	compose_end(out, start, origin);
}
