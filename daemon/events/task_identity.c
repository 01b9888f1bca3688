#include "daemon/events/task_identity.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/events/procfs.h"

#include <unistd.h>

void task_identities_clear(struct task_identities *identities)
{
	free(MOVE(identities->boot_id));
	VECTOR_CLEAR(&identities->tasks);
}

static char *read_boot_id(const struct host *host)
{
	return host_read(host, "/proc/sys/kernel/random/boot_id");
}

static bool read_identity(const struct host *host, int32_t id, struct task_identity *ret)
{
	struct task_stat stat;

	if (!procfs_stat(host, id, &stat))
		return false;
	*ret = (struct task_identity){id, stat.start_ticks};
	return true;
}

static void record_tasks(const struct host *host, const struct task_ids *ids,
			 struct task_identities *out)
{
	struct task_identity identity;

	VECTOR_EACH(id, ids)
		if (read_identity(host, *id, &identity))
			VECTOR_PUSH(&out->tasks, identity);
}

void task_identities_record(const struct host *host, const struct session_options *options,
			    struct task_identities *out)
{
	out->boot_id = read_boot_id(host);
	out->recorded_ticks =
		clock_now(CLOCK_BOOTTIME) / (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	record_tasks(host, &options->pids, out);
	record_tasks(host, &options->tids, out);
}

static bool is_same_task(const struct host *host, const struct task_identities *identities,
			 int32_t id)
{
	struct task_identity now;

	VECTOR_EACH(then, &identities->tasks)
		if (then->id == id)
			return read_identity(host, id, &now) && now.ticks == then->ticks;
	return false;
}

static size_t drop_from(const struct host *host, const struct task_identities *identities,
			bool same_boot, struct task_ids *ids)
{
	size_t before = ids->count;

	ids->count = 0;
	for (size_t i = 0; i < before; i++)
		if (same_boot && is_same_task(host, identities, ids->items[i]))
			ids->items[ids->count++] = ids->items[i];
	return before - ids->count;
}

size_t task_identities_drop_reused_pids(const struct host *host,
					const struct task_identities *identities,
					struct session_options *options)
{
	AUTO_FREE char *boot_id = read_boot_id(host);
	bool same_boot = boot_id && text_equal(boot_id, identities->boot_id);

	return drop_from(host, identities, same_boot, &options->pids) +
	       drop_from(host, identities, same_boot, &options->tids);
}

void task_identities_follow_descendants(const struct task_identities *identities,
					struct target *target)
{
	struct task_ids parents = {0}, children = {0};
	struct task_identity identity;

	if (!identities->recorded_ticks)
		return;
	VECTOR_EACH(pid, &target->options->pids)
		VECTOR_PUSH(&parents, *pid);
	for (size_t i = 0; i < parents.count; i++) {
		children.count = 0;
		procfs_process_children(target->host, parents.items[i], &children);
		VECTOR_EACH(child, &children)
			if (read_identity(target->host, *child, &identity) &&
			    identity.ticks >= identities->recorded_ticks &&
			    target_note_fork(target, parents.items[i], *child))
				VECTOR_PUSH(&parents, *child);
	}
	VECTOR_CLEAR(&parents);
	VECTOR_CLEAR(&children);
}

struct json_object *task_identities_to_json(const struct task_identities *identities)
{
	struct json_object *object = json_object_new_object(), *tasks = json_object_new_array();

	VECTOR_EACH(identity, &identities->tasks) {
		struct json_object *task = json_object_new_object();

		json_set_int(task, "id", identity->id);
		json_set_u64(task, "start_ticks", identity->ticks);
		json_object_array_add(tasks, task);
	}
	json_set_text(object, "boot_id", identities->boot_id);
	json_set_u64(object, "recorded_ticks", identities->recorded_ticks);
	json_set(object, "tasks", tasks);
	return object;
}

void task_identities_from_json(struct json_object *object, struct task_identities *out)
{
	struct json_object *tasks = json_get(object, "tasks", json_type_array);

	out->boot_id = xstrdup(json_get_text(object, "boot_id"));
	out->recorded_ticks = json_get_u64(object, "recorded_ticks");
	for (size_t i = 0; i < json_length(tasks); i++) {
		struct json_object *task = json_object_array_get_idx(tasks, i);

		VECTOR_PUSH(&out->tasks,
			    (struct task_identity){.id = (int32_t)json_get_int(task, "id"),
						   .ticks = json_get_u64(task, "start_ticks")});
	}
}
