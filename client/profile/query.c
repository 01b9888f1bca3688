#include "client/profile/query.h"

#include "client/profile/field_labels.h"
#include "client/profile/sample_feeder.h"
#include "client/profile/series.h"
#include "client/profile/trace_feeder.h"
#include "common/base/text.h"

static struct error *add_label(struct profile *profile, struct recording *recording,
			       const char *name)
{
	while (name) {
		struct label_key key;

		TRY(label_find(recording, name, &key));
		label_sets_add_key(&profile->labels, &key);
		name = key.detail;
	}
	return NULL;
}

static struct error *add_field_labels(struct profile *profile, struct recording *recording)
{
	VECTOR_EACH(event, &recording_summary(recording)->events)
		VECTOR_EACH(field, &(*event)->fields) {
			AUTO_FREE char *name = xasprintf(FIELD_PREFIX "%s", *field);

			TRY(add_label(profile, recording, name));
		}
	return NULL;
}

static struct error *add_labels(struct profile *profile, struct recording *recording,
				const struct profile_needs *needs)
{
	struct label_keys keys = {0};

	VECTOR_EACH(name, &needs->labels)
		TRY(error_context(add_label(profile, recording, *name), "--by"));
	if (needs->exported_labels)
		TRY(add_label(profile, recording, "pid"));
	labels_list(recording, &keys);
	VECTOR_EACH(key, &keys)
		if (needs->every_label || (needs->exported_labels && key->exported))
			label_sets_add_key(&profile->labels, key);
	VECTOR_CLEAR(&keys);
	return needs->every_label ? add_field_labels(profile, recording) : NULL;
}

void query_name_unread_measures(struct profile *profile, struct profile *unread)
{
	if (!unread->meters.count)
		return;
	profile_finish(unread);
	VECTOR_EACH(measure, &unread->measures)
		if (measure->listed && !(profile->traced && measure_is_traced(measure->name)))
			strings_add(&profile->unread_measures, measure->name);
}

static void name_unread_measures(struct profile *profile, struct recording *recording)
{
	AUTO(profile_free) struct profile *other = profile_new(NULL, FRAMES_NONE, 0);

	if (profile->traced)
		sample_feeder_add_meters(other, recording);
	else if (flow_is_selected(recording) && !flow_lacks_branches(recording))
		trace_feeder_add_meters(other);
	query_name_unread_measures(profile, other);
}

struct error *query_check_measure(const struct profile *profile, const char *name)
{
	AUTO_CLEAR(measures_clear) struct measures measures;
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};

	measures_derive(&profile->meters, &measures);
	if (!name || !profile->meters.count || measures_find(&measures, name))
		return NULL;
	VECTOR_EACH(measure, &measures)
		if (measure->listed)
			buffer_printf(&names, "%s%s", names.size ? ", " : "", measure->name);
	VECTOR_EACH(unread, &profile->unread_measures)
		buffer_printf(&names, ", %s", *unread);
	return error_hint(error_new(ERROR_USAGE, "The recording has no measure '%s'.", name),
			  "Its measures: %s.%s", buffer_text(&names),
			  measure_has_waits(name) ? " Waits are recorded with --waits, and wall "
						    "needs cpu-clock beside them."
						  : "");
}

static enum frame_detail choose_detail(const struct selection *selection,
				       const struct profile_needs *needs, bool traced)
{
	if (traced && needs->instructions)
		return FRAMES_ADDRESSES;
	if (traced ||
	    (needs->detail == FRAMES_INLINED && recording_options(selection->recording)->no_inline))
		return MIN(needs->detail, FRAMES_FUNCTIONS);
	return needs->detail;
}

static struct error *read_trace(struct profile *profile, struct selection *selection,
				const struct profile_needs *needs)
{
	if (filter_needs_lines(selection->filter) && !needs->instructions)
		return error_hint(error_new(ERROR_USAGE, "A trace's stacks have no lines."),
				  "Use --where line with annotate, or with --by line.");
	TRY(selection_open_flow(selection, true));
	return trace_feeder_read(profile, selection->flow, selection->filter,
				 needs->trace_depth_max);
}

void query_finish_profile(struct profile *profile, const struct profile_needs *needs)
{
	profile_finish(profile);
	if (needs->measure)
		profile->measure =
			measures_find(&profile->measures, needs->measure) ?: profile->measure;
}

bool query_wants_waits(const struct reading_options *options, const struct profile_needs *needs)
{
	return (needs->measure && measure_has_waits(needs->measure)) ||
	       (options->events.count && reading_options_take_event(options, WAIT_EVENT_NAME));
}

static struct error *run_once(const struct selection_options *options,
			      const struct profile_needs *needs, struct code_tables *code,
			      size_t *trusted, struct profile **ret)
{
	struct selection_options narrowed = *options;
	AUTO_CLEAR(selection_clear) struct selection selection = {0};

	VECTOR_EACH(source, &options->sources)
		if (options->fleet.query && text_after(*source, FLEET_PREFIX))
			return options->fleet.query(options, needs, code, ret);
	narrowed.reading.waits_aside = !query_wants_waits(&options->reading, needs);
	TRY(selection_open(&narrowed, code, &selection));

	struct recording *recording = selection.recording;
	bool traced = flow_is_selected(recording) && !flow_lacks_branches(recording) &&
		      (!needs->measure || measure_is_traced(needs->measure));
	uint64_t step = needs->points ? series_choose_step(recording_planned_length(recording),
							   needs->points)
				      : needs->step;
	AUTO(profile_free)
	struct profile *profile =
		profile_new(code->symbols, choose_detail(&selection, needs, traced), step);

	if (flow_lacks_branches(recording))
		strings_add(&recording_summary(recording)->warnings,
			    "The trace was recorded with branch=0, so it has no calls to add up. "
			    "'tracectl script --flow calls' shows its values.");
	TRY(add_labels(profile, recording, needs));
	if (traced)
		trace_feeder_add_meters(profile);
	else
		sample_feeder_add_meters(profile, recording);
	name_unread_measures(profile, recording);
	labels_add_names(recording, &profile->label_names);
	TRY(query_check_measure(profile, needs->measure));
	TRY(traced ? read_trace(profile, &selection, needs)
		   : sample_feeder_read(profile, recording, selection.filter, needs->leaf_only,
					trusted));
	query_finish_profile(profile, needs);

	struct recording_summary *summary = selection_finish(&selection);

	profile->summary = *summary;
	*summary = (struct recording_summary){0};
	*ret = MOVE(profile);
	return NULL;
}

struct error *query_run(const struct selection_options *options, const struct profile_needs *needs,
			struct code_tables *code, struct profile **ret)
{
	bool serves_others = code->used;

	/* A digest in the cache is found to be out of date only in the middle of its use. */
	for (size_t trusted = SIZE_MAX;;) {
		size_t before = trusted;

		TRY(run_once(options, needs, code, &trusted, ret));
		if (trusted == before)
			return NULL;
		profile_free(MOVE(*ret));
		if (!serves_others)
			code_tables_refresh(code);
	}
}
