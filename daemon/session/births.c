#include "daemon/session/births.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/source/procfs.h"

#include <unistd.h>

#define START_TIME_FIELD 22 /* of /proc/PID/stat, counted from 1 */

void births_clear(struct births *births)
{
	free(MOVE(births->boot_id));
	VECTOR_CLEAR(&births->tasks);
}

static char *read_boot_id(const struct host *host)
{
	return host_read(host, "/proc/sys/kernel/random/boot_id");
}

static bool read_birth(const struct host *host, int32_t id, struct birth *ret)
{
	ret->id = id;
	return procfs_stat_field(host, id, START_TIME_FIELD, &ret->ticks);
}

static void record_tasks(const struct host *host, const struct task_ids *ids, struct births *out)
{
	struct birth birth;

	VECTOR_EACH(id, ids)
		if (read_birth(host, *id, &birth))
			VECTOR_PUSH(&out->tasks, birth);
}

void births_record(const struct host *host, const struct session_options *options,
		   struct births *out)
{
	out->boot_id = read_boot_id(host);
	out->recorded_ticks =
		clock_now(CLOCK_BOOTTIME) / (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	record_tasks(host, &options->pids, out);
	record_tasks(host, &options->tids, out);
}

static bool is_same_task(const struct host *host, const struct births *births, int32_t id)
{
	struct birth now;

	VECTOR_EACH(then, &births->tasks)
		if (then->id == id)
			return read_birth(host, id, &now) && now.ticks == then->ticks;
	return false;
}

static size_t drop_from(const struct host *host, const struct births *births, bool same_boot,
			struct task_ids *ids)
{
	size_t before = ids->count;

	ids->count = 0;
	for (size_t i = 0; i < before; i++)
		if (same_boot && is_same_task(host, births, ids->items[i]))
			ids->items[ids->count++] = ids->items[i];
	return before - ids->count;
}

size_t births_drop_strangers(const struct host *host, const struct births *births,
			     struct session_options *options)
{
	AUTO_FREE char *boot_id = read_boot_id(host);
	bool same_boot = boot_id && text_equal(boot_id, births->boot_id);

	return drop_from(host, births, same_boot, &options->pids) +
	       drop_from(host, births, same_boot, &options->tids);
}

void births_follow_descendants(const struct births *births, struct target *target)
{
	struct task_ids parents = {0}, children = {0};
	struct birth birth;

	if (!births->recorded_ticks)
		return;
	VECTOR_EACH(pid, &target->options->pids)
		VECTOR_PUSH(&parents, *pid);
	for (size_t i = 0; i < parents.count; i++) {
		children.count = 0;
		procfs_process_children(target->host, parents.items[i], &children);
		VECTOR_EACH(child, &children)
			if (read_birth(target->host, *child, &birth) &&
			    birth.ticks >= births->recorded_ticks &&
			    target_note_fork(target, parents.items[i], *child))
				VECTOR_PUSH(&parents, *child);
	}
	VECTOR_CLEAR(&parents);
	VECTOR_CLEAR(&children);
}

struct json_object *births_to_json(const struct births *births)
{
	struct json_object *object = json_object_new_object(), *tasks = json_object_new_array();

	VECTOR_EACH(birth, &births->tasks) {
		struct json_object *task = json_object_new_object();

		json_set_int(task, "id", birth->id);
		json_set_u64(task, "start_ticks", birth->ticks);
		json_object_array_add(tasks, task);
	}
	json_set_text(object, "boot_id", births->boot_id);
	json_set_u64(object, "recorded_ticks", births->recorded_ticks);
	json_set(object, "tasks", tasks);
	return object;
}

void births_from_json(struct json_object *object, struct births *out)
{
	struct json_object *tasks = json_get(object, "tasks", json_type_array);

	out->boot_id = xstrdup(json_get_text(object, "boot_id"));
	out->recorded_ticks = json_get_u64(object, "recorded_ticks");
	for (size_t i = 0; i < json_length(tasks); i++) {
		struct json_object *task = json_object_array_get_idx(tasks, i);

		VECTOR_PUSH(&out->tasks,
			    (struct birth){.id = (int32_t)json_get_int(task, "id"),
					   .ticks = json_get_u64(task, "start_ticks")});
	}
}
