#include "client/fleet/fleet_feeder.h"

#include "client/fleet/conditions.h"
#include "common/base/text.h"

#include <math.h>

/* Of a sum of squares that has been through floating point. */
#define VARIANCE_TOLERANCE 1e-9

struct sum {
	const struct fed_meter *meter; /* NULL if the profile has no use for it */
	const char **labels;
	uint64_t bucket, stack;
	struct weight reading;
	struct interval times;
};

void fleet_feeder_clear(struct fleet_feeder *feeder)
{
	stored_stacks_clear(&feeder->stacks);
	VECTOR_CLEAR(&feeder->meters);
	strings_clear(&feeder->labels);
}

static bool needs_stacks(const struct fleet_feeder *feeder)
{
	return feeder->stacks.profile->detail != FRAMES_NONE ||
	       filter_needs_frames(feeder->stacks.filter);
}

static bool is_set_aside(const struct fleet_feeder *feeder, const struct fed_meter *meter)
{
	return feeder->stacks.profile->waits_aside && meter_kind_state(meter->stored->kind);
}

/* Of waits that are set aside only the totals are wanted, unless their stacks are filtered. */
static void list_stackless(const struct fleet_feeder *feeder, struct strings *out)
{
	VECTOR_EACH(meter, &feeder->meters)
		if (is_set_aside(feeder, meter) && !filter_needs_frames(feeder->stacks.filter))
			strings_add(out, meter->stored->name);
}

static void write_select(const struct fleet_feeder *feeder, struct scope *scope,
			 const struct strings *stackless, struct select *select)
{
	const struct profile *profile = feeder->stacks.profile;
	AUTO_CLEAR(buffer_clear) struct buffer has_stack = {0};

	select_key(select, "event");
	select_key(select, "meter");
	VECTOR_EACH(name, &feeder->labels) {
		AUTO_FREE char *expression = label_expression(scope, *name);

		select_key(select, "%s", expression);
	}
	if (profile->step)
		select_key(select, "toUInt64(intDiv(toUInt32(time), %llu))",
			   profile->step / NS_PER_S);
	condition_add_list(&has_stack, "meter", stackless, false);
	if (needs_stacks(feeder) && stackless->count)
		select_key(select, "if(1%s, stack, toUInt64(0))", buffer_text(&has_stack));
	else if (needs_stacks(feeder))
		select_key(select, "stack");

	const char *of = scope->needs_threads ? "threads." : "";

	select_amount(select, scope->needs_threads ? "threads.value" : "value");
	select_column(select, "sum(%ssamples)", of);
	select_column(select, "sum(%svariance)", of);
	select_column(select, "min(toUInt32(time))");
	select_column(select, "max(toUInt32(time))");
	scope_add_samples(scope, true, &select->from);
}

static void read_sum(const struct fleet_feeder *feeder, struct result *result, struct sum *ret)
{
	struct cursor *row = &result->row;
	const char *event = row_text(row), *name = row_text(row);
	uint64_t step = feeder->stacks.profile->step;

	ret->meter = NULL;
	VECTOR_EACH(meter, &feeder->meters)
		if (text_equal(meter->stored->name, name) &&
		    text_equal(meter->stored->event, event))
			ret->meter = meter;
	for (size_t i = 0; i < feeder->labels.count; i++)
		ret->labels[i] = label_from_expression(feeder->labels.items[i], row_text(row));
	ret->bucket = step ? cursor_u64(row) * step : 0;
	ret->stack = needs_stacks(feeder) ? cursor_u64(row) : 0;
	ret->reading.value = result_amount(result);
	ret->reading.count = cursor_u64(row);
	ret->reading.variance = row_double(row);
	ret->times.from = cursor_u32(row) * NS_PER_S;
	ret->times.to = cursor_u32(row) * NS_PER_S + BUCKET_LENGTH;
	if (!isfinite(ret->reading.variance) || ret->reading.variance < 0)
		cursor_fail(row);
}

static struct error *add_sum(struct fleet_feeder *feeder, const struct sum *sum)
{
	struct profile *profile = feeder->stacks.profile;
	bool aside = is_set_aside(feeder, sum->meter);
	struct profile_key key = {.stack = STACK_EMPTY, .meter = sum->meter->index};

	if (aside ? filter_needs_frames(feeder->stacks.filter) : needs_stacks(feeder))
		TRY(stored_stacks_place(&feeder->stacks, sum->stack, &key.stack));
	if (key.stack == STACK_FILTERED_OUT) {
		profile->summary.filtered_out += sum->reading.count;
		return NULL;
	}
	if (aside) {
		profile->meters.items[key.meter].total.value += sum->reading.value;
		return NULL;
	}
	key.labels = label_sets_of_texts(&profile->labels, sum->labels);
	key.bucket = profile_bucket(profile, sum->bucket);

	uint32_t cell = profile_cell(profile, key);

	weight_add(&profile->cells.items[cell].reading, &sum->reading);
	feeder->sampled = (struct interval){MIN(feeder->sampled.from, sum->times.from),
					    MAX(feeder->sampled.to, sum->times.to)};
	return NULL;
}

/* Periods are all alike just if the sum of their squares is the least that their sum allows. */
static void find_period(struct meter *meter, const struct weight *total)
{
	double least = (double)total->value * (double)total->value / (double)total->count;

	meter->sampled = true;
	meter->period = (uint64_t)(total->value / total->count);
	meter->periods_differ = total->value % total->count ||
				fabs(total->variance - least) > least * VARIANCE_TOLERANCE;
}

static void count_samples(struct profile *profile)
{
	AUTO_FREE struct weight *totals = xcalloc(profile->meters.count + 1, sizeof(*totals));

	VECTOR_EACH(cell, &profile->cells)
		weight_add(&totals[cell->key.meter], &cell->reading);
	VECTOR_EACH(meter, &profile->meters) {
		const struct weight *total = &totals[meter - profile->meters.items];

		if (!total->count || !meter->event)
			continue;

		struct recorded_event *event = summary_event(&profile->summary, meter->event,
							     &(struct perf_event_attr){0});

		event->samples += total->count;
		event->period += total->value;
		profile->summary.samples += total->count;
		find_period(meter, total);
	}
}

struct error *fleet_feeder_read(struct fleet_feeder *feeder, struct clickhouse *server,
				struct scope *scope)
{
	AUTO_CLEAR(select_clear) struct select select = {0};
	AUTO_CLEAR(result_clear) struct result result = {0};
	AUTO_CLEAR(strings_clear) struct strings stackless = {0};
	AUTO_FREE const char **labels = xcalloc(feeder->labels.count + 1, sizeof(*labels));
	struct sum sum = {.labels = labels};
	bool filters_threads = scope->needs_threads;

	list_stackless(feeder, &stackless);
	write_select(feeder, scope, &stackless, &select);
	TRY(clickhouse_select(server, &select, &result));
	feeder->rows = result.left;
	feeder->sampled = (struct interval){UINT64_MAX, 0};
	scope->needs_threads = filters_threads;
	if (stackless.count)
		condition_add_list(&scope->samples, "meter", &stackless, false);
	if (feeder->rows && needs_stacks(feeder))
		TRY(stored_stacks_fetch(&feeder->stacks, server, scope));
	while (result_next(&result)) {
		read_sum(feeder, &result, &sum);
		if (sum.meter && !result.row.failed)
			TRY(add_sum(feeder, &sum));
	}
	count_samples(feeder->stacks.profile);
	return result_end(&result);
}
