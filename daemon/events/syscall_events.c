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

struct error *syscall_events_prepare(struct event_plan *plan, struct planned_event *event,
				     const struct target *target)
{
	if (event->spec->filter || event->spec->follows_leader)
		return error_new(ERROR_INVALID_OPTION,
				 "'syscalls' takes no filter and joins no group.");

	AUTO(error_free)
	struct error *error =
		event->memory_reader
			? NULL
			: memory_reader_load(event->spec->syscall_selection, &event->memory_reader);

	if (!error)
		return aim(event->memory_reader, target);
	error = error_context(error, "Paths are shown as addresses");
	VECTOR_PUSH(&plan->warnings, error_text(error));
	return NULL;
}

/* The entry's and the exit's events stand just before the memory's. */
static struct error *connect_one(const struct event_plan *plan, const struct descriptor *descriptor,
				 int cpu)
{
	const struct planned_event *event = descriptor->event;
	size_t following = plan->specs.count - (size_t)(event - plan->events) - 1;

	if (event->memory_reader)
		return memory_reader_set_output(event->memory_reader, cpu, descriptor->fd);
	if (following >= 1 && event[1].memory_reader)
		return memory_reader_attach(event[1].memory_reader, true, descriptor->fd);
	if (following >= 2 && event[2].memory_reader)
		return memory_reader_attach(event[2].memory_reader, false, descriptor->fd);
	return NULL;
}

struct error *syscall_events_connect(const struct event_plan *plan,
				     const struct event_buffer *buffer, size_t first)
{
	for (size_t i = first; i < buffer->descriptors.count; i++)
		TRY(connect_one(plan, &buffer->descriptors.items[i], buffer->cpu));
	return NULL;
}
