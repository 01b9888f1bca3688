#include "common/perfdata/compose.h"

#include <limits.h>

static void copy_span(struct buffer *out, const struct perf_event_header *record, size_t start,
		      size_t end)
{
	buffer_add(out, (const char *)record + start, end - start);
}

/* The size that is set aside, the bytes, and how many of them are valid. Empty, it is one word. */
static void add_stack_memory(struct buffer *out, const void *bytes, size_t used)
{
	size_t size = ALIGN_UP(used, 8);

	buffer_add_u64(out, size);
	if (!size)
		return;
	buffer_add(out, bytes, used);
	buffer_add_zeros(out, size - used);
	buffer_add_u64(out, used);
}

bool sample_replace_stack(struct buffer *out, const struct perf_event_header *record,
			  const struct sample *sample, const struct stack_replacement *stack)
{
	const struct sample_spans *spans = &sample->spans;
	size_t start = out->size, copied = 0;

	if (stack->callchain) {
		copy_span(out, record, 0, spans->callchain.start);
		buffer_add_u64(out, stack->callchain_length);
		buffer_add(out, stack->callchain, stack->callchain_length * sizeof(uint64_t));
		copied = spans->callchain.end;
	}
	copy_span(out, record, copied,
		  stack->keeps_user_state ? spans->user_registers.end
					  : spans->user_registers.start);
	if (stack->keeps_user_state && spans->user_stack.end > spans->user_stack.start)
		add_stack_memory(out, sample->user_stack.at, stack->stack_bytes);
	copy_span(out, record, spans->user_stack.end, record->size);
	if (out->size - start > RECORD_SIZE_MAX) {
		out->size = start;
		return false;
	}
	((struct perf_event_header *)(out->data + start))->size = (uint16_t)(out->size - start);
	return true;
}

void compose_loss(struct buffer *out, bool of_samples, uint64_t count,
		  const struct record_origin *origin)
{
	size_t start =
		compose_begin(out, of_samples ? PERF_RECORD_LOST_SAMPLES : PERF_RECORD_LOST, 0);

	if (!of_samples)
		buffer_add_u64(out, origin->id);
	buffer_add_u64(out, count);
	compose_end(out, start, origin);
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

void compose_cgroup(struct buffer *out, const struct cgroup_record *cgroup,
		    const struct record_origin *origin)
{
	size_t start = compose_begin(out, PERF_RECORD_CGROUP, 0);

	buffer_add_u64(out, cgroup->id);
	add_name(out, cgroup->path, PATH_MAX);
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
