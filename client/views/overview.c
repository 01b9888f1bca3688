#include "client/views/overview.h"

#include "client/terminal/terminal.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <stdio.h>

#define GAPS_SHOWN 5
#define TRIGGERS_SHOWN 10

PRINTF_LIKE(2) static void print_line(const char *label, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);

	AUTO_FREE char *printable = text_printable(text);

	printf("%s%-9s%s%s\n", terminal_colour(COLOUR_BOLD), label, terminal_colour(COLOUR_NONE),
	       printable);
}

static void print_span(const struct recording_summary *summary)
{
	struct short_text length = duration_format(summary_length(summary));
	AUTO_FREE char *times = moment_format_span(summary->first_wall, summary->last_wall);

	if (summary->first_wall)
		print_line("Time:", "%s, from %s", length.text, times);
	else if (summary->last_time)
		print_line("Time:", "%s, from %.6f to %.6f", length.text,
			   (double)summary->first_time / NS_PER_S,
			   (double)summary->last_time / NS_PER_S);
}

static char *describe_measure(const struct profile *profile)
{
	const struct measure *measure = profile->measure;
	uint64_t recorded = profile->summary.recorded_ns;
	AUTO_FREE char *amount = measure_describe(measure, measure->value);

	if (!recorded)
		return MOVE(amount);
	return xasprintf(
		"%s in %s recorded (%s%s%s)", amount,
		amount_format(recorded, UNIT_NANOSECONDS).text,
		measure_format_rate(measure, (double)measure->value * NS_PER_S / (double)recorded)
			.text,
		measure->per_second ? " " : "", measure->per_second ?: "");
}

/* The number of samples is in every view already. */
static bool says_something_else(const struct profile *profile, const struct measure *other)
{
	const struct measure *shown = profile->measure;

	if (!other->listed || other->counts_samples || other == shown)
		return false;
	for (size_t i = 0; i < profile->meters.count; i++)
		if (other->takes[i] != shown->takes[i] && profile->meters.items[i].total.value)
			return true;
	return shown->counts_samples;
}

char *overview_other_measures(const struct profile *profile)
{
	struct buffer text = {0};

	VECTOR_EACH(other, &profile->measures)
		if (says_something_else(profile, other))
			buffer_printf(&text, "%s%s (%s)", text.size ? ", " : "", other->name,
				      amount_format(other->value, other->unit).text);
	VECTOR_EACH(name, &profile->unread_measures)
		buffer_printf(&text, "%s%s", text.size ? ", " : "", *name);
	return text.size ? buffer_take(&text) : NULL;
}

static void add_count(struct buffer *text, uint64_t count, const char *what)
{
	if (count)
		buffer_printf(text, ", %" PRIu64 " %s", count, what);
}

char *overview_counters(const struct recording_summary *summary)
{
	struct buffer text = {0};

	VECTOR_EACH(each, &summary->events) {
		const struct recorded_event *event = *each;
		const struct counter_time *time = &event->counter;

		if (!event_is_multiplexed(event))
			continue;
		buffer_printf(&text, "%s%s ", text.size ? ", " : "", event->name);
		if (time->running)
			buffer_printf(
				&text, "ran %.1f%% of the time%s", event_running_percent(event),
				time->enabled > time->running + time->unscaled ? " (scaled)" : "");
		else
			buffer_add_text(&text, "never ran");
	}
	return text.size ? buffer_take(&text) : NULL;
}

char *overview_line(const struct profile *profile)
{
	const struct recording_summary *summary = &profile->summary;
	AUTO_FREE char *measure = describe_measure(profile);
	AUTO_FREE char *counters = overview_counters(summary);
	struct buffer text = {0};

	buffer_add_text(&text, measure);
	if (summary->first_wall)
		buffer_printf(&text, " from %s", moment_format(summary->first_wall).text);
	if (!profile->traced && !profile->measure->counts_samples)
		add_count(&text, summary->samples, summary->samples == 1 ? "sample" : "samples");
	add_count(&text, summary->lost, "lost");
	add_count(&text, summary->truncated, "truncated");
	add_count(&text, summary->gaps.count + summary->aux_lost, "gaps");
	add_count(&text, summary->decode_errors, "decode errors");
	if (counters)
		buffer_printf(&text, ", %s", counters);
	return buffer_take(&text);
}

static amount_t total_of(const struct profile *profile, const char *measure)
{
	return measures_find(&profile->measures, measure)->value;
}

static void print_measures(const struct profile *profile)
{
	AUTO_FREE char *measure = describe_measure(profile);
	AUTO_FREE char *others = overview_other_measures(profile);

	print_line("Measure:", "%s", measure);
	if (others)
		print_line("", "--measure also takes %s", others);
}

static void print_counts(const struct recording_summary *summary)
{
	AUTO_CLEAR(buffer_clear) struct buffer events = {0};
	AUTO_CLEAR(buffer_clear) struct buffer others = {0};

	VECTOR_EACH(each, &summary->events) {
		const struct recorded_event *event = *each;

		if (event->samples && event->samples == summary->samples)
			buffer_printf(&events, " of %s", event->name);
		else if (event->samples)
			buffer_printf(&events, "%s%" PRIu64 " of %s", events.size ? ", " : ": ",
				      event->samples, event->name);
	}
	if (summary->lost_sideband)
		buffer_printf(&others, ", %" PRIu64 " other records lost", summary->lost_sideband);
	if (summary->aux_lost)
		buffer_printf(&others, ", AUX data lost %" PRIu64 " times", summary->aux_lost);
	print_line("Samples:", "%" PRIu64 "%s (%" PRIu64 " lost, %" PRIu64 " truncated%s)",
		   summary->samples, buffer_text(&events), summary->lost, summary->truncated,
		   buffer_text(&others));
}

static void print_gaps(const struct recording_summary *summary)
{
	for (size_t i = 0; i < MIN(summary->gaps.count, GAPS_SHOWN); i++) {
		const struct recorded_gap *gap = &summary->gaps.items[i];

		print_line("Gap:", "%s from %s (%s%s%s)", duration_format(gap->length).text,
			   moment_format(gap->start).text, gap->cause, gap->host ? " on " : "",
			   gap->host ?: "");
	}
	if (summary->gaps.count > GAPS_SHOWN)
		print_line("", "and %zu more", summary->gaps.count - GAPS_SHOWN);
}

static void print_trigger(const struct trigger_note *trigger)
{
	AUTO_CLEAR(buffer_clear) struct buffer details = {0};

	if (trigger->tid >= 0)
		buffer_printf(&details, " in thread %d of process %d", trigger->tid, trigger->pid);
	if (trigger->call_start)
		buffer_printf(&details, "; the call took %s, and the file covers %s",
			      duration_format(trigger->time - trigger->call_start).text,
			      trigger->covers_call ? "all of it" : "only part of it");
	if (trigger->suppressed)
		buffer_printf(&details, "; %" PRIu64 " suppressed before it", trigger->suppressed);
	print_line("Trigger:", "%s at %s%s", trigger->text, moment_format(trigger->wall).text,
		   buffer_text(&details));
}

void overview_print(const struct recording_summary *summary, const struct profile *profile)
{
	AUTO_FREE char *counters = overview_counters(summary);

	if (summary->files == 1)
		print_line("Source:", "%s", summary->title);
	else
		print_line("Source:", "%s (%zu files)", summary->title, summary->files);
	print_span(summary);
	if (profile && profile->traced)
		print_line("Trace:", "%s instructions, %s calls, %" PRIu64 " decode errors",
			   amount_digits(total_of(profile, "instructions")).text,
			   amount_digits(total_of(profile, "calls")).text, summary->decode_errors);
	print_counts(summary);
	if (profile)
		print_measures(profile);
	if (counters)
		print_line("Counter:", "%s", counters);
	print_gaps(summary);
	for (size_t i = 0; i < MIN(summary->triggers.count, TRIGGERS_SHOWN); i++)
		print_trigger(&summary->triggers.items[i]);
	if (summary->triggers.count > TRIGGERS_SHOWN)
		print_line("", "and %zu more", summary->triggers.count - TRIGGERS_SHOWN);
	putchar('\n');
}

static struct json_object *trigger_json(const struct trigger_note *trigger)
{
	struct json_object *object = json_object_new_object();

	json_set_text(object, "text", trigger->text);
	json_set_time(object, "time", trigger->wall);
	json_set_u64(object, "time_ns", trigger->time);
	json_set(object, "pid", trigger->pid < 0 ? NULL : json_object_new_int(trigger->pid));
	json_set(object, "tid", trigger->tid < 0 ? NULL : json_object_new_int(trigger->tid));
	json_set(object, "call_ns",
		 trigger->call_start ? json_object_new_uint64(trigger->time - trigger->call_start)
				     : NULL);
	json_set(object, "covers_call",
		 trigger->call_start ? json_object_new_boolean(trigger->covers_call) : NULL);
	json_set_u64(object, "suppressed", trigger->suppressed);
	return object;
}

static void add_measure(struct json_object *list, const char *name, const struct measure *measure)
{
	struct json_object *object = json_object_new_object();

	json_set_text(object, "name", name);
	json_set_text(object, "unit", measure ? measure->unit : NULL);
	if (measure)
		json_set_amount(object, "value", measure->value);
	else
		json_set(object, "value", NULL);
	json_object_array_add(list, object);
}

static void add_measures(const struct profile *profile, struct json_object *report)
{
	json_set_text(report, "measure", profile->measure->name);
	json_set_text(report, "unit", profile->measure->unit);
	json_set_amount(report, "value", profile->measure->value);

	struct json_object *measures = json_add_array(report, "measures");

	VECTOR_EACH(measure, &profile->measures)
		if (measure->listed)
			add_measure(measures, measure->name, measure);
	VECTOR_EACH(name, &profile->unread_measures)
		add_measure(measures, *name, NULL);
	if (profile->traced || profile->summary.decode_errors)
		json_set_u64(report, "errors", profile->summary.decode_errors);
	if (profile->traced)
		json_set_amount(report, "instructions", total_of(profile, "instructions"));
}

void overview_add_json(const struct recording_summary *summary, const struct profile *profile,
		       struct json_object *report)
{
	json_set_u64(report, "samples", summary->samples);
	json_set_u64(report, "lost", summary->lost);
	json_set_u64(report, "truncated", summary->truncated);
	json_set_u64(report, "lost_sideband", summary->lost_sideband);
	json_set_u64(report, "aux_lost", summary->aux_lost);
	json_set_u64(report, "files", summary->files);
	json_set_time(report, "start", summary->first_wall);
	json_set_time(report, "end", summary->last_wall);
	json_set_u64(report, "recorded_ns", summary->recorded_ns);
	if (profile)
		add_measures(profile, report);
	json_set(report, "warnings", json_texts(&summary->warnings));

	struct json_object *events = json_add_array(report, "events"),
			   *gaps = json_add_array(report, "gaps");
	struct json_object *triggers = json_add_array(report, "triggers");

	VECTOR_EACH(event, &summary->events) {
		const struct counter_time *time = &(*event)->counter;

		if (!(*event)->samples && !event_is_multiplexed(*event))
			continue;

		struct json_object *object = json_object_new_object();

		json_set_text(object, "name", (*event)->name);
		json_set_u64(object, "samples", (*event)->samples);
		json_set_amount(object, "period", (*event)->period);
		if (time->enabled) {
			json_set_amount(object, "enabled_ns", time->enabled);
			json_set_amount(object, "running_ns", time->running);
			json_set_amount(object, "unscaled_ns", time->unscaled);
		}
		json_object_array_add(events, object);
	}
	VECTOR_EACH(gap, &summary->gaps) {
		struct json_object *object = json_object_new_object();

		json_set_text(object, "cause", gap->cause);
		if (gap->host)
			json_set_text(object, "host", gap->host);
		json_set_time(object, "start", gap->start);
		json_set_time(object, "end", gap->end);
		json_object_array_add(gaps, object);
	}
	VECTOR_EACH(trigger, &summary->triggers)
		json_object_array_add(triggers, trigger_json(trigger));
}
