#include "client/recording/slow_calls.h"

#include "common/base/units.h"

/* Gives the call to its own file and to the earlier ones that it reaches into. Returns the time
 * from which they hold it. */
static uint64_t spread_call(struct planned_file *files, size_t own, struct intervals *times)
{
	const struct slow_call *call = &files[own].call;
	size_t at = own;

	for (;; at--) {
		struct planned_file *file = &files[at];

		file->only_tid = call->tid;
		intervals_add(&times[at], call->times.from, call->times.to);
		if (file->span.from <= call->times.from || !at || file->snapshot ||
		    file[-1].sequence + 1 != file->sequence || file[-1].ends_run ||
		    (file[-1].only_tid && file[-1].only_tid != call->tid))
			return MAX(file->span.from, call->times.from);
	}
}

static void keep_common(struct intervals *set, struct intervals *other)
{
	struct intervals common = {0};

	intervals_merge(other);
	VECTOR_EACH(one, set)
		VECTOR_EACH(two, other)
			intervals_add(&common, MAX(one->from, two->from), MIN(one->to, two->to));
	intervals_merge(&common);
	intervals_clear(set);
	*set = common;
}

size_t slow_calls_narrow(struct planned_file *files, size_t count,
			 struct recording_summary *summary)
{
	AUTO_FREE struct intervals *times = xcalloc(count, sizeof(*times));
	size_t calls = 0;

	for (size_t i = 0; i < count; i++) {
		const struct slow_call *call = &files[i].call;

		if (!call->tid)
			continue;

		uint64_t missing = spread_call(files, i, times) - call->times.from;

		calls++;
		if (missing &&
		    intervals_overlap(&files[i].in_range, call->times.from, call->times.to).any)
			VECTOR_PUSH(&summary->warnings,
				    xasprintf("The first %s of the call in thread %d are missing.",
					      duration_format(missing).text, call->tid));
	}
	for (size_t i = 0; i < count; i++) {
		keep_common(&files[i].in_range, &times[i]);
		intervals_clear(&times[i]);
	}
	return calls;
}
