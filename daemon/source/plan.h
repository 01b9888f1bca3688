/* Which events to open, with which attrs and buffers: a session's options, fitted to this kernel.
 */
#pragma once

#include "common/perfdata/compose.h"
#include "daemon/source/abilities.h"
#include "daemon/source/probe.h"
#include "daemon/source/target.h"

enum event_scope {
	SCOPE_CPU,     /* the target, on each CPU; new tasks inherit it */
	SCOPE_THREAD,  /* each thread, with a buffer of its own; new tasks must be found */
	SCOPE_MACHINE, /* each CPU, whatever the target */
};

struct planned_event {
	struct event_spec *spec; /* in the plan's `specs` */
	enum event_scope scope;
	enum stacks_mode stacks;
	uint64_t file_id;	/* what its records carry in a file */
	struct probe *probe;	/* once its place is found */
	char *filter;		/* for the kernel, or NULL */
	VECTOR(int) filter_fds; /* of the files that an address filter names */
};

struct plan {
	struct abilities abilities;
	struct event_specs specs;
	struct planned_event *events; /* one for each spec */
	struct cpu_set cpus;	    /* where events other than sideband count; empty: everywhere */
	size_t data_size, aux_size; /* of each buffer */
	bool data_size_fitted, aux_size_fitted; /* so they may shrink to what can be locked */
	bool aux_overwrite;
	bool wake_at_once;
	const struct aux_driver *aux; /* NULL without an AUX event */
	struct strings warnings;
};

struct error *plan_session(const struct target *target, struct plan **ret) MUST_USE;
/* For a trigger: takes the specs, and makes each occurrence a sample that wakes the reader. */
struct plan *plan_watch(const struct target *target, const struct abilities *abilities,
			struct event_specs *specs);
void plan_destroy(struct plan *plan);
DEFINE_CLEANUP(struct plan, plan_destroy)

#define PLAN_EACH(event, plan)                                                                     \
	for (struct planned_event *event = (plan)->events;                                         \
	     (event) < (plan)->events + (plan)->specs.count; (event)++)

bool plan_has_scope(const struct plan *plan, enum event_scope scope);
/* Takes the probe, in place of any that the event had. */
struct error *plan_set_probe(struct planned_event *event, const struct target *target,
			     struct probe *probe) MUST_USE;

static inline bool event_is_probe(const struct event_spec *spec)
{
	return spec->kind == EVENT_UPROBE || spec->kind == EVENT_KPROBE;
}
