/* The stack walk: from a sample's registers and stack memory to an ordinary call chain. */
#pragma once

#include "common/base/memory.h"
#include "common/tasks/address_space.h"
#include "common/unwind/rule.h"

/*
 * As in a sample: leaf first, with PERF_CONTEXT_ markers. The entry after a marker is the very
 * address where the code stopped, and the others are return addresses; PERF_CONTEXT_USER is
 * repeated around a signal frame for that reason. A cut chain ends in STACK_TRUNCATED_FRAME.
 */
struct call_chain {
	size_t length;
	bool truncated;
	uint64_t entries[3 * STACK_DEPTH_MAX];
};

struct rule_source {
	/*
	 * The rule for code in a file or the vDSO, valid as long as the module. NULL means that
	 * there is none for now: the stack is cut there, and the next walk asks again.
	 */
	const struct unwind_rule *(*find)(void *context, struct module *module, uint64_t key);
	void *context;
};

/* It remembers rules by address, so it serves one thread and one task table. */
struct unwinder;

/* With a NULL architecture, every user stack is cut after its leaf. */
struct unwinder *unwinder_new(const struct architecture *architecture,
			      const struct rule_source *source);
void unwinder_free(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder, unwinder_free)

/*
 * The kernel's frames from the sample's own chain, then the user's from its stack memory. The
 * result is valid until the next walk.
 */
const struct call_chain *unwinder_walk(struct unwinder *unwinder,
				       const struct perf_event_attr *attr,
				       const struct sample *sample,
				       const struct address_space *space);

/*
 * Whether the kernel stopped following the sample's own chain at the event's sample_max_stack
 * (127 where that is 0).
 */
bool call_chain_hit_limit(const struct perf_event_attr *attr, const struct sample *sample);
