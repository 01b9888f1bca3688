#include "client/views/export/weighted_profile.h"

#include "client/terminal/terminal.h"
#include "client/views/export/flow_export.h"
#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>

struct error *weighted_profile_read(struct recording *recording, unsigned keys,
				    struct weighted_profile *ret)
{
	*ret = (struct weighted_profile){.recording = recording, .unit = "samples"};
	if (!flow_is_selected(recording))
		return profile_build(recording, keys, &ret->profile);
	ret->flow = flow_new(recording);
	return flow_export_profile(ret->flow, &ret->profile, &ret->unit);
}

void weighted_profile_clear(struct weighted_profile *weighted)
{
	if (weighted->profile)
		profile_free(weighted->profile);
	if (weighted->flow)
		flow_free(weighted->flow);
}

void weighted_profile_span(const struct weighted_profile *weighted, uint64_t *wall,
			   uint64_t *duration)
{
	const struct recording_summary *samples = recording_summary(weighted->recording);
	const struct flow_summary *flow = weighted->flow ? flow_summary(weighted->flow) : NULL;

	*wall = flow ? flow->first_wall : samples->first_wall;
	if (flow)
		*duration = flow->last_time - flow->first_time;
	else if (samples->first_wall && samples->last_wall > samples->first_wall)
		*duration = samples->last_wall - samples->first_wall;
	else
		*duration = samples->last_time - samples->first_time;
}

static void add_count(struct buffer *text, uint64_t count, const char *what)
{
	if (count)
		buffer_printf(text, ", %" PRIu64 " %s", count, what);
}

char *weighted_profile_describe(const struct weighted_profile *weighted)
{
	const struct recording_summary *summary = recording_summary(weighted->recording);
	const char *joint = " of ";
	struct buffer text = {0};
	uint64_t wall, duration;

	if (text_equal(weighted->unit, "nanoseconds"))
		buffer_printf(&text, "%s traced", duration_format(weighted->profile->samples).text);
	else
		buffer_printf(&text, "%" PRIu64 " %s", weighted->profile->samples, weighted->unit);
	VECTOR_EACH(event, &summary->events)
		if ((*event)->samples && !weighted->flow) {
			buffer_printf(&text, "%s%s", joint, (*event)->name);
			joint = " and ";
		}
	weighted_profile_span(weighted, &wall, &duration);
	if (duration)
		buffer_printf(&text, " over %s", duration_format(duration).text);
	if (wall)
		buffer_printf(&text, " from %s", time_format(wall - wall % NS_PER_S).text);
	add_count(&text, summary->lost, "lost");
	add_count(&text, summary->truncated, "truncated");
	add_count(&text, summary->gaps.count + summary->aux_lost, "gaps");
	add_count(&text, weighted->flow ? flow_summary(weighted->flow)->errors : 0,
		  "decode errors");
	return buffer_take(&text);
}

void weighted_profile_print_notes(const struct weighted_profile *weighted)
{
	terminal_end_output();
	if (weighted->flow)
		flow_print_notes(weighted->flow);
	recording_print_notes(weighted->recording);
}
