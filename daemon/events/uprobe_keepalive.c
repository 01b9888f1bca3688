#include "daemon/events/uprobe_keepalive.h"

#include <errno.h>

struct held {
	int *items;
	size_t count, capacity;
};

static void held_free(struct held *held)
{
	VECTOR_EACH(fd, held)
		fd_close(fd);
	VECTOR_CLEAR(held);
	free(held);
}

void uprobe_keepalive_clear(struct uprobe_keepalive *keepalive)
{
	FLAT_MAP_EACH(slot, &keepalive->processes)
		held_free(slot->pointer);
	flat_map_clear(&keepalive->processes);
}

bool uprobe_keepalive_is_needed(const struct event_plan *plan)
{
	return plan->inherits_uprobes && !plan->features.keeps_events_apart;
}

static struct error *anchor(struct held *held, const struct event_plan *plan,
			    const struct host *host, int32_t pid)
{
	EVENT_PLAN_EACH(event, plan) {
		struct perf_event_attr attr = dummy_attr();

		if (event->spec->kind != EVENT_UPROBE || !event->spec->attr.inherit)
			continue;
		probe_aim(event->probe, &attr);

		int fd = kernel_features_spare(&plan->features, host->open_event(&attr, pid, -1, -1, 0));

		if (fd < 0)
			return errno == ESRCH ? NULL
					      : host_explain_refusal(host, event->spec, &attr, pid,
								     -1, errno);
		VECTOR_PUSH(held, fd);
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
		held_free(flat_map_get_pointer(&keepalive->processes, (uint64_t)*pid));
		flat_map_remove(&keepalive->processes, (uint64_t)*pid);
	}
	VECTOR_CLEAR(&ended);
}

struct error *uprobe_keepalive_update(struct uprobe_keepalive *keepalive, const struct event_plan *plan,
			     const struct target *target)
{
	release_ended(keepalive, target);
	FLAT_MAP_EACH(slot, &target->processes) {
		if (flat_map_get(&keepalive->processes, slot->key))
			continue;

		struct held *held = NEW(struct held);

		flat_map_put_pointer(&keepalive->processes, slot->key, held);
		TRY(anchor(held, plan, target->host, (int32_t)slot->key));
	}
	return NULL;
}
