#include "daemon/events/syscall_events.h"

#include "daemon/syscalls/memory_reader.h"

static struct error *aim(struct memory_reader *reader, const struct target *target)
{
	struct task_ids processes = {0};
	VECTOR(int) cgroup_fds = {0};

	VECTOR_EACH(cgroup, &target->cgroups)
		if (cgroup->traced)
			VECTOR_PUSH(&cgroup_fds, cgroup->fd);
	FLAT_MAP_EACH(slot, &target->processes)
		VECTOR_PUSH(&processes, (int32_t)slot->key);

	struct error *error =
		memory_reader_aim(reader, &(struct memory_reader_target){
						  .of_tasks = target->kind != TARGET_MACHINE,
						  .processes = &processes,
						  .threads = &target->options->tids,
						  .cgroup_fds = cgroup_fds.items,
						  .cgroup_count = cgroup_fds.count,
					  });

	VECTOR_CLEAR(&processes);
	VECTOR_CLEAR(&cgroup_fds);
	return error;
}

/* The entry's and the exit's events stand just before the memory's. */
static struct error *load(struct planned_event *event)
{
	return memory_reader_load(event->spec->syscall_selection, event[-2].spec->attr.config,
				  event[-1].spec->attr.config, &event->memory_reader);
}

struct error *syscall_events_prepare(struct event_plan *plan, struct planned_event *event,
				     const struct target *target)
{
	if (event->spec->filter || event->spec->follows_leader)
		return error_new(ERROR_INVALID_OPTION,
				 "'syscalls' takes no filter and joins no group.");
	plan->pairs_records = true;

	AUTO(error_free) struct error *error = event->memory_reader ? NULL : load(event);

	if (!error)
		return aim(event->memory_reader, target);
	error = error_context(error, "Paths are shown as addresses");
	VECTOR_PUSH(&plan->warnings, error_text(error));
	return NULL;
}

struct error *syscall_events_connect(const struct event_buffer *buffer, size_t first)
{
	for (size_t i = first; i < buffer->descriptors.count; i++) {
		const struct descriptor *descriptor = &buffer->descriptors.items[i];
		struct memory_reader *reader = descriptor->event->memory_reader;

		if (reader)
			TRY(memory_reader_set_output(reader, buffer->cpu, descriptor->fd));
	}
	return NULL;
}
