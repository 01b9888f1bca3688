/* What a reading verb says on stderr when it is done. */
#include "client/recording/state.h"
#include "client/terminal/terminal.h"
#include "common/base/log.h"

#include <inttypes.h>

static const char *aux_title(uint32_t type)
{
	switch (type) {
	case AUXTRACE_INTEL_BTS:
		return "Intel BTS";
	case AUXTRACE_CORESIGHT:
		return "CoreSight";
	case AUXTRACE_ARM_SPE:
		return "Arm SPE";
	default:
		return "an unknown kind";
	}
}

static void add_count(struct buffer *text, uint64_t count, const char *one, const char *many)
{
	if (count)
		buffer_printf(text, "%s%" PRIu64 " %s", text->size ? ", " : "", count,
			      count == 1 ? one : many);
}

static void print_losses(const struct recording_summary *summary)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	add_count(&text, summary->lost, "lost sample", "lost samples");
	add_count(&text, summary->lost_sideband, "other lost record", "other lost records");
	add_count(&text, summary->truncated, "truncated stack", "truncated stacks");
	add_count(&text, summary->aux_lost, "loss of AUX data", "losses of AUX data");
	add_count(&text, summary->gaps.count, "gap", "gaps");
	if (text.size)
		log_warning("The recording has %s.", buffer_text(&text));
}

static void explain_empty_range(const struct recording *recording)
{
	const struct time_range *span = &recording->passed_over;
	AUTO_FREE char *hint = NULL;

	if (span->until && time_range_needs_wall_clock(&recording->sources.items->range))
		hint = xasprintf(" The recording runs from %s to %s.",
				 moment_format(span->since).text, moment_format(span->until).text);
	else if (span->last)
		hint = xasprintf(" On its own clock, the recording runs from %.6f to %.6f.",
				 (double)span->first / NS_PER_S, (double)span->last / NS_PER_S);
	log_warning("Nothing was recorded in that time.%s", hint ?: "");
}

void recording_print_notes(struct recording *recording)
{
	terminal_end_output();
	VECTOR_EACH(warning, &recording->warnings)
		log_warning("%s", *warning);
	if (!recording->plan.count)
		explain_empty_range(recording);
	else if (!recording->summary.samples && recording->samples_filtered_out)
		log_warning("The filters leave out every sample, of which %" PRIu64 " were read.",
			    recording->samples_filtered_out);
	if (recording->aux_type && recording->aux_type != AUXTRACE_INTEL_PT)
		log_warning("The recording's AUX data (%s) was not decoded.",
			    aux_title(recording->aux_type));
	print_losses(&recording->summary);
	symbols_report_missing(recording->symbols);
}
