#include "client/recording/wait.h"

bool file_has_waits(const struct perfdata_info *info)
{
	VECTOR_EACH(event, &info->events)
		if (event_is_wait((*event)->name, &(*event)->attr))
			return true;
	return false;
}

bool recorded_wait_clip(struct recorded_wait *ret, struct sample *sample,
			const struct intervals *taken, uint64_t earliest)
{
	struct wait_slice slice =
		wait_slice_of(sample->origin.time, sample->period, sample->address);
	uint64_t start = slice.estimate ? slice.end : slice.end - MIN(slice.length, slice.end);
	struct overlap part = intervals_overlap(taken, MAX(start, earliest), slice.end);

	if (!part.any || slice.end < earliest || !slice.state)
		return false;
	*ret = (struct recorded_wait){slice.state, slice.estimate, {part.from, part.to}, taken};
	if (!slice.estimate)
		sample->period = part.length;
	return sample->period;
}

const char *wait_state_name(enum wait_state state)
{
	static const char *const names[] = {"running", "sleeping", "disk", "runnable"};

	return names[state];
}
