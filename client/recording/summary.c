#include "client/recording/summary.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <uthash.h>

struct event_entry {
	struct recorded_event event; /* first, so that an event is its entry */
	UT_hash_handle hh;
};

void summary_clear(struct recording_summary *summary)
{
	HASH_CLEAR(hh, summary->events_by_name);
	VECTOR_EACH(event, &summary->events) {
		strings_clear(&(*event)->fields);
		free((*event)->name);
		free(*event);
	}
	VECTOR_EACH(gap, &summary->gaps) {
		free(gap->cause);
		free(gap->host);
	}
	VECTOR_CLEAR(&summary->events);
	VECTOR_CLEAR(&summary->gaps);
	VECTOR_CLEAR(&summary->steps);
	VECTOR_CLEAR(&summary->triggers);
	intervals_clear(&summary->recorded);
	strings_clear(&summary->warnings);
	strings_clear(&summary->label_keys);
	free(summary->title);
	*summary = (struct recording_summary){0};
}

static bool names_trace(const char *name)
{
	static const char *const pmus[] = {"intel_pt", "intel_bts", "cs_etm"};

	for (size_t i = 0; i < ARRAY_SIZE(pmus); i++)
		if (text_after(name, pmus[i]))
			return true;
	return false;
}

void summary_add_labels(struct recording_summary *summary, const struct strings *labels)
{
	VECTOR_EACH(label, labels) {
		AUTO_FREE char *key = xstrndup(*label, strcspn(*label, "="));

		if (!strings_contain(&summary->label_keys, key))
			VECTOR_PUSH(&summary->label_keys, MOVE(key));
	}
}

struct recorded_event *summary_event(struct recording_summary *summary, const char *name,
				     const struct perf_event_attr *attr)
{
	struct event_entry *entry;

	HASH_FIND_STR(summary->events_by_name, name, entry);
	if (!entry) {
		entry = NEW(struct event_entry);
		entry->event = (struct recorded_event){
			.name = xstrdup(name),
			.index = summary->events.count,
			.attr = *attr,
			.selected = true,
			.is_trace = names_trace(name),
		};
		HASH_ADD_KEYPTR(hh, summary->events_by_name, entry->event.name, strlen(name),
				entry);
		VECTOR_PUSH(&summary->events, &entry->event);
	}
	entry->event.knows_cpu |= (attr->sample_type & PERF_SAMPLE_CPU) != 0;
	entry->event.lacks_periods |= attr->freq && !(attr->sample_type & PERF_SAMPLE_PERIOD);

	struct operation_fields fields = operation_fields_of(attr);

	operation_fields_add(&entry->event.operations, &fields);
	return &entry->event;
}

static void add_count(struct buffer *text, uint64_t count, const char *one, const char *many)
{
	if (count)
		buffer_printf(text, "%s%" PRIu64 " %s", text->size ? ", " : "", count,
			      count == 1 ? one : many);
}

char *summary_describe_losses(const struct recording_summary *summary)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	add_count(&text, summary->lost, "lost sample", "lost samples");
	add_count(&text, summary->lost_sideband, "other lost record", "other lost records");
	add_count(&text, summary->truncated, "truncated stack", "truncated stacks");
	add_count(&text, summary->aux_lost, "loss of AUX data", "losses of AUX data");
	add_count(&text, summary->gaps.count, "gap", "gaps");
	return text.size ? xasprintf("The recording has %s.", buffer_text(&text)) : NULL;
}

void summary_warn(struct recording_summary *summary, struct error *error)
{
	VECTOR_PUSH(&summary->warnings, error_text(error));
	error_free(error);
}

uint64_t summary_wall_time(const struct recording_summary *summary, uint64_t steady)
{
	const struct clock_step *next = NULL;

	VECTOR_EACH(step, &summary->steps)
		if (step->steady > steady && (!next || step->steady < next->steady))
			next = step;
	return next ? next->wall - (next->steady - steady) : steady;
}

uint64_t summary_steady_time(const struct recording_summary *summary, uint64_t wall)
{
	const struct clock_step *next = NULL;

	VECTOR_EACH(step, &summary->steps)
		if (step->wall > wall && (!next || step->steady < next->steady))
			next = step;
	return next ? next->steady - (next->wall - wall) : wall;
}

bool summary_has_gap(const struct recording_summary *summary, uint64_t since, uint64_t until)
{
	VECTOR_EACH(gap, &summary->gaps)
		if (gap->start < until && gap->end > since)
			return true;
	return false;
}
