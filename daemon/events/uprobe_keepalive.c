#include "daemon/events/uprobe_keepalive.h"

#include <errno.h>

struct keepalive_fds {
	int *items;
	size_t count, capacity;
};

static void keepalive_fds_free(struct keepalive_fds *fds)
{
	VECTOR_EACH(fd, fds)
		fd_close(fd);
	VECTOR_CLEAR(fds);
	free(fds);
}

void uprobe_keepalive_clear(struct uprobe_keepalive *keepalive)
{
	FLAT_MAP_EACH(slot, &keepalive->processes)
		keepalive_fds_free(slot->pointer);
	flat_map_clear(&keepalive->processes);
}

bool uprobe_keepalive_is_needed(const struct event_plan *plan)
{
	return plan->inherits_uprobes && !plan->features.keeps_events_apart;
}

static struct error *open_keepalives(struct keepalive_fds *fds, const struct event_plan *plan,
				     const struct host *host, int32_t pid)
{
	EVENT_PLAN_EACH(event, plan) {
		struct perf_event_attr attr = dummy_attr();

		if (event->spec->kind != EVENT_UPROBE || !event->spec->attr.inherit)
			continue;
		probe_aim(event->probe, &attr);

		int fd = kernel_features_spare(&plan->features,
					       host->open_event(&attr, pid, -1, -1, 0));

		if (fd < 0)
			return errno == ESRCH ? NULL
					      : host_explain_refusal(host, event->spec, &attr, pid,
								     -1, errno);
		VECTOR_PUSH(fds, fd);
	}
	return NULL;
}

static void release_ended(struct uprobe_keepalive *keepalive, const struct target *target)
{
	struct task_ids ended = {0};

	FLAT_MAP_EACH(slot, &keepalive->processes)
		if (!flat_map_get(&target->processes, slot->key))
			VECTOR_PUSH(&ended, (int32_t)slot->key);
	VECTOR_EACH(pid, &ended) {
		keepalive_fds_free(flat_map_get_pointer(&keepalive->processes, (uint64_t)*pid));
		flat_map_remove(&keepalive->processes, (uint64_t)*pid);
	}
	VECTOR_CLEAR(&ended);
}

struct error *uprobe_keepalive_update(struct uprobe_keepalive *keepalive,
				      const struct event_plan *plan, const struct target *target)
{
	release_ended(keepalive, target);
	FLAT_MAP_EACH(slot, &target->processes) {
		if (flat_map_get(&keepalive->processes, slot->key))
			continue;

		struct keepalive_fds *fds = NEW(struct keepalive_fds);

		flat_map_put_pointer(&keepalive->processes, slot->key, fds);
		TRY(open_keepalives(fds, plan, target->host, (int32_t)slot->key));
	}
	return NULL;
}
