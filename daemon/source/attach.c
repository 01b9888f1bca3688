#include "daemon/source/attach.h"

#include "common/base/file.h"
#include "daemon/source/buffer_sizes.h"
#include "daemon/source/procfs.h"

#include <inttypes.h>

/*
 * A target that never stops starting threads never gives a stable list. But each pass covers one
 * more generation, and the children of a covered thread inherit.
 */
#define ATTACH_PASSES 8

static size_t count_events(const struct event_plan *plan, enum event_scope scope)
{
	size_t count = 0;

	EVENT_PLAN_EACH(event, plan)
		count += event->scope == scope;
	return count;
}

/* Running out in mid-attach would, for that moment, fail the other sessions too. */
static struct error *check_descriptors(const struct tap *tap, size_t needed)
{
	AUTO_CLEAR(strings_clear) struct strings in_use = {0};
	uint64_t limit = tap->plan->abilities.limits.descriptors;

	error_free(directory_list(AT_FDCWD, "/proc/self/fd", &in_use));
	if (in_use.count + needed + SPARE_DESCRIPTORS <= limit)
		return NULL;
	return error_hint(
		error_new(ERROR_FAILED,
			  "The events need %zu file descriptors, and the limit of %" PRIu64
			  " leaves too few.",
			  needed, limit),
		"Raise 'ulimit -n' or LimitNOFILE=, or record fewer events, threads or CPUs.");
}

static struct error *attach_wide(struct tap *tap, const struct cpu_set *cpus,
				 enum event_scope scope)
{
	struct site site = {.scope = scope,
			    .cgroup_fd = scope == SCOPE_CPU ? tap->target->cgroup_fd : -1};

	if (event_plan_has_scope(tap->plan, scope))
		CPU_SET_EACH(cpu, cpus)
			TRY(tap_open_site(tap, cpu, &site));
	return NULL;
}

/* Opens the inherited events on each listed thread that `seen` lacks. */
static struct error *inherit_pass(struct tap *tap, const struct cpu_set *cpus, struct site site,
				  struct flat_map *seen)
{
	AUTO_CLEAR(target_threads_clear) struct target_threads threads = {0};

	target_list_threads(tap->target, &threads);
	VECTOR_EACH(thread, &threads) {
		if (flat_map_get(seen, (uint64_t)thread->tid))
			continue;
		flat_map_put(seen, (uint64_t)thread->tid, 1);
		tap->overlaps |= site.may_be_covered;
		site.thread = thread;
		CPU_SET_EACH(cpu, cpus)
			TRY(tap_open_site(tap, cpu, &site));
	}
	return NULL;
}

static struct error *attach_inherited(struct tap *tap, const struct cpu_set *cpus, bool on_exec)
{
	AUTO_CLEAR(flat_map_clear) struct flat_map seen = {0};
	struct site site = {.scope = SCOPE_CPU, .cgroup_fd = -1, .on_exec = on_exec};

	for (int pass = 0; pass < ATTACH_PASSES; pass++) {
		size_t before = seen.count;

		site.may_be_covered = pass > 0;
		/* A child that was forked meanwhile has only the events that were open by then. */
		if (pass > 0)
			target_refresh(tap->target);
		TRY(inherit_pass(tap, cpus, site, &seen));
		if (seen.count == before)
			break;
	}
	return NULL;
}

static struct error *attach_target(struct tap *tap, const struct cpu_set *cpus, bool on_exec)
{
	if (tap->target->kind != TARGET_TASKS)
		return attach_wide(tap, cpus, SCOPE_CPU);
	return event_plan_has_scope(tap->plan, SCOPE_CPU) ? attach_inherited(tap, cpus, on_exec)
							  : NULL;
}

struct error *tap_attach_cpus(struct tap *tap, const struct cpu_set *cpus)
{
	TRY(attach_target(tap, cpus, false));
	return attach_wide(tap, cpus, SCOPE_MACHINE);
}

static void refit_sizes(struct tap *tap)
{
	struct event_plan *plan = tap->plan;
	uint64_t data = 0, aux = 0;

	VECTOR_EACH(channel, &tap->channels) {
		data += (*channel)->ring.data_size;
		aux += (*channel)->aux.size;
	}
	buffer_size_refit(&plan->data_size, tap->channels.count, data, buffer_size_least(plan));
	buffer_size_refit(&plan->aux_size, tap->channels.count, aux, 0);
}

/* Appends the threads that got a channel to `out`. */
static struct error *attach_threads(struct tap *tap, const struct target_threads *threads,
				    bool on_exec, struct target_threads *out)
{
	VECTOR_EACH(thread, threads) {
		struct site site = {.scope = SCOPE_THREAD,
				    .thread = thread,
				    .cgroup_fd = -1,
				    .on_exec = on_exec};
		struct channel *old = flat_map_get_pointer(&tap->threads, (uint64_t)thread->tid);
		size_t before = tap->channels.count;

		if (!thread->traced || (old && !old->closing))
			continue;
		if (tap->following)
			refit_sizes(tap);
		TRY(tap_open_site(tap, -1, &site));
		if (tap->channels.count > before)
			VECTOR_PUSH(out, *thread);
	}
	return NULL;
}

static struct error *update_anchors(struct tap *tap)
{
	tap->processes_changed = false;
	return anchors_are_needed(tap->plan) ? anchors_update(&tap->anchors, tap->plan, tap->target)
					     : NULL;
}

struct error *tap_attach(struct tap *tap, const struct cpu_set *online, bool on_exec)
{
	AUTO_CLEAR(target_threads_clear) struct target_threads threads = {0};
	AUTO_CLEAR(target_threads_clear) struct target_threads attached = {0};
	size_t each = count_events(tap->plan, SCOPE_CPU) * cpu_set_count(online) +
		      count_events(tap->plan, SCOPE_THREAD);

	target_list_threads(tap->target, &threads);
	TRY(check_descriptors(tap, each * MAX(threads.count, 1)));
	TRY(update_anchors(tap));
	TRY(attach_target(tap, online, on_exec));
	if (event_plan_has_scope(tap->plan, SCOPE_THREAD)) {
		TRY(attach_threads(tap, &threads, on_exec, &attached));
		tap->following = tap->target->options->pids.count;
	}
	/* Until the sideband is on, a birth leaves no record. */
	tap->births_unknown = true;
	if (on_exec)
		tap->switched_on = SWITCH_ALL;
	/* No exec switches these on, so they start as `switched_on` says. */
	return attach_wide(tap, online, SCOPE_MACHINE);
}

/* What a thread started before it had a channel left no record. */
static void look_for_offspring(struct tap *tap, const struct target_thread *thread)
{
	size_t first = tap->newborn.count;

	procfs_children(tap->target->host, thread->pid, thread->tid, &tap->newborn);
	for (size_t i = first; i < tap->newborn.count; i++)
		target_note_fork(tap->target, thread->pid, tap->newborn.items[i]);
	VECTOR_PUSH(&tap->newborn, thread->pid);
}

static void recover_births(struct tap *tap)
{
	target_refresh(tap->target);
	tap->processes_changed = true;
	if (tap->following)
		FLAT_MAP_EACH(slot, &tap->target->processes)
			VECTOR_PUSH(&tap->newborn, (int32_t)slot->key);
}

struct error *tap_follow(struct tap *tap, struct target_threads *out)
{
	if (tap->births_unknown && (tap->following || anchors_are_needed(tap->plan)))
		recover_births(tap);
	tap->births_unknown = false;
	if (tap->processes_changed)
		TRY(update_anchors(tap));
	for (int pass = 0; pass < ATTACH_PASSES && tap->newborn.count; pass++) {
		AUTO_CLEAR(target_threads_clear) struct target_threads threads = {0};
		AUTO_CLEAR(flat_map_clear) struct flat_map listed = {0};
		size_t first = out->count;

		VECTOR_EACH(pid, &tap->newborn) {
			if (!flat_map_get(&listed, (uint64_t)*pid))
				target_list_threads_of(tap->target, *pid, &threads);
			flat_map_put(&listed, (uint64_t)*pid, 1);
		}
		tap->newborn.count = 0;
		TRY(attach_threads(tap, &threads, false, out));
		for (size_t i = first; i < out->count; i++)
			look_for_offspring(tap, &out->items[i]);
	}
	return NULL;
}
