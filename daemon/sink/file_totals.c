#include "daemon/sink/file_totals.h"

#include "common/perfdata/compose.h"
#include "common/perfdata/event_kinds.h"

/* As the task table of a reader will, which makes a thread for a sample that has none. */
static void name_thread(struct totals_key *key, const struct task_table *tasks,
			const struct record_origin *origin)
{
	const struct thread *thread = task_table_find_thread(tasks, origin->tid);

	if (thread && (thread->process->pid == origin->pid || origin->pid < 0 || origin->tid <= 0))
		memcpy(key->comm, thread->name, sizeof(key->comm));
	else if (!origin->tid)
		strcpy(key->comm, IDLE_TASK_NAME);
	key->tid = *key->comm ? 0 : origin->tid;
}

void file_totals_add(struct perfdata_writer *writer, const struct sink_plan *plan,
		     const struct task_table *tasks, const struct perf_event_header *record)
{
	uint32_t index = (uint32_t)((const struct sample_head *)record)->id - 1;
	const struct writer_event *event = &plan->events[index];
	struct sample data;

	if (!totals_can_hold(&event->attr) || !sample_parse(&event->attr, record, &data))
		return;

	const struct cgroup *cgroup = task_table_find_cgroup(tasks, data.cgroup);
	struct totals_sample sample = {
		.key.event = index,
		.key.idle = !data.origin.pid && event_is_clock(&event->attr) &&
			    idle_map_is_idle(plan->idle_map, &data),
		.data = &data,
		.cgroup = cgroup ? cgroup->path : NULL,
		.is_wait = event_is_wait(event->name, &event->attr),
	};

	name_thread(&sample.key, tasks, &data.origin);
	perfdata_writer_add_total(writer, &sample);
}
