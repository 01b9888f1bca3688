#include "client/views/timeline/timeline_notes.h"

#include "client/views/overview.h"
#include "common/base/units.h"

static void mark_trigger(struct timeline *timeline, const struct trigger_note *trigger)
{
	AUTO_FREE char *fired = xasprintf("Trigger: %s", trigger->text);

	timeline_mark(timeline, trigger->pid, trigger->tid, trigger->time, "trigger", fired);
	if (trigger->call_start)
		timeline_mark(
			timeline, trigger->pid, trigger->tid, trigger->call_start, "slow call",
			trigger->covers_call ? "The slow call begins"
					     : "The slow call begins, before the recording does");
}

void timeline_add_notes(struct timeline *timeline, const struct recording_summary *summary,
			bool traced)
{
	uint64_t first_time = summary->first_time, first_wall = summary->first_wall;
	AUTO_FREE char *counters = overview_counters(summary);

	if (counters)
		timeline_mark(timeline, -1, -1, first_time, "multiplexed", counters);
	VECTOR_EACH(trigger, &summary->triggers)
		mark_trigger(timeline, trigger);
	VECTOR_EACH(gap, &summary->gaps) {
		AUTO_FREE char *text = xasprintf("Nothing recorded for %s: %s",
						 duration_format(gap->length).text, gap->cause);

		if (first_wall && first_time + gap->start >= first_wall)
			timeline_mark(timeline, -1, -1, first_time + gap->start - first_wall, "gap",
				      text);
	}
	timeline_count(timeline, "lost", summary->lost);
	timeline_count(timeline, "truncated", summary->truncated);
	timeline_count(timeline, "gaps", summary->gaps.count + summary->aux_lost);
	if (traced)
		timeline_count(timeline, "errors", summary->decode_errors);
}
