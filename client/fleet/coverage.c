#include "client/fleet/coverage.h"

#include "client/profile/measures.h"

#define GAPS_MAX 10000

static struct error *read_totals(struct clickhouse *server, const struct scope *scope,
				 struct recording_summary *summary, struct coverage *ret)
{
	const struct {
		const char *sum;
		uint64_t *total;
	} totals[] = {
		{"uniqExact(host)", &ret->hosts},
		{"minIf(first_sample_ns, first_sample_ns > 0)", &ret->sampled.from},
		{"max(last_sample_ns)", &ret->sampled.to},
		{"countIf(counters.running_ns != counters.enabled_ns)", &ret->multiplexed_files},
		{"sum(lost)", &summary->lost},
		{"sum(lost_sideband)", &summary->lost_sideband},
		{"sum(truncated)", &summary->truncated},
		{"sum(aux_lost)", &summary->aux_lost},
		{"sum(decode_errors)", &summary->decode_errors},
	};
	AUTO_CLEAR(select_clear) struct select select = {0};
	AUTO_CLEAR(result_clear) struct result result = {0};

	select_column(&select, "count()");
	select_column(&select, "countIf(has(meters.name, '%s'))", meter_kind_name(METER_SLEEPING));
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		select_column(&select, "%s", totals[i].sum);
	scope_add_files(scope, "", &select.from);
	TRY(clickhouse_select(server, &select, &result));
	result_next(&result);
	summary->files = cursor_u64(&result.row);
	ret->files_with_waits = cursor_u64(&result.row);
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		*totals[i].total = cursor_u64(&result.row);
	return result_end(&result);
}

/*
 * Stretches that hold the same whole minute overlap, so the server joins those. That leaves about
 * one for each minute, however many hosts there are.
 */
static struct error *read_recorded(struct clickhouse *server, const struct scope *scope,
				   struct scope_part *part, struct intervals *out)
{
	AUTO_CLEAR(select_clear) struct select select = {0};
	AUTO_CLEAR(result_clear) struct result result = {0};

	select_key(&select, "greatest(intDiv(recorded.end_ns, %llu) * %llu, recorded.start_ns)",
		   BUCKET_LENGTH, BUCKET_LENGTH);
	select_column(&select, "min(recorded.start_ns)");
	select_column(&select, "max(recorded.end_ns)");
	scope_add_files(scope, "ARRAY JOIN recorded", &select.from);
	buffer_add_text(&select.from, " AND ");
	scope_add_overlap(&(struct scope){.parts = {part, 1, 1}}, "recorded.start_ns",
			  "recorded.end_ns", &select.from);
	TRY(clickhouse_select(server, &select, &result));
	while (result_next(&result)) {
		cursor_u64(&result.row);

		uint64_t from = cursor_u64(&result.row), to = cursor_u64(&result.row);

		intervals_add(out, MAX(from, part->since), MIN(to, part->until));
	}
	return result_end(&result);
}

/* Several files may tell of one gap. The last knows best when it ended. */
static struct error *read_gaps(struct clickhouse *server, const struct scope *scope,
			       struct recording_summary *summary)
{
	AUTO_FREE char *order = xasprintf("ORDER BY c2, c0, c1 LIMIT %d", GAPS_MAX);
	AUTO_CLEAR(select_clear) struct select select = {.order = order};
	AUTO_CLEAR(result_clear) struct result result = {0};

	select_key(&select, "host");
	select_key(&select, "session");
	select_key(&select, "gaps.start_ns");
	select_column(&select, "argMax(gaps.end_ns, end_ns)");
	select_column(&select, "argMax(gaps.length_ns, end_ns)");
	select_column(&select, "argMax(gaps.cause, end_ns)");
	scope_add_files(scope, "ARRAY JOIN gaps", &select.from);
	buffer_add_text(&select.from, " AND ");
	scope_add_overlap(scope, "gaps.start_ns", "gaps.end_ns", &select.from);
	TRY(clickhouse_select(server, &select, &result));
	while (result_next(&result)) {
		struct recorded_gap gap = {.host = xstrdup(row_text(&result.row))};

		row_text(&result.row);
		gap.start = cursor_u64(&result.row);
		gap.end = cursor_u64(&result.row);
		gap.length = cursor_u64(&result.row);
		gap.cause = xstrdup(row_text(&result.row));
		VECTOR_PUSH(&summary->gaps, gap);
	}
	if (summary->gaps.count == GAPS_MAX)
		VECTOR_PUSH(&summary->warnings,
			    xasprintf("Only the first %d gaps are listed and counted.", GAPS_MAX));
	return result_end(&result);
}

/* Only of the events that had to share a counter. */
static struct error *read_counters(struct clickhouse *server, const struct scope *scope,
				   struct recording_summary *summary)
{
	AUTO_CLEAR(select_clear)
	struct select select = {
		.order = "HAVING max(counters.running_ns < counters.enabled_ns) ORDER BY c0"};
	AUTO_CLEAR(result_clear) struct result result = {0};

	select_key(&select, "counters.event");
	select_amount(&select, "counters.enabled_ns");
	select_amount(&select, "counters.running_ns");
	select_amount(&select, "counters.unscaled_ns");
	scope_add_files(scope, "ARRAY JOIN counters", &select.from);
	TRY(clickhouse_select(server, &select, &result));
	while (result_next(&result)) {
		struct counter_time *time =
			&summary_event(summary, row_text(&result.row), &(struct perf_event_attr){0})
				 ->counter;

		time->enabled = result_amount(&result);
		time->running = result_amount(&result);
		time->unscaled = result_amount(&result);
	}
	return result_end(&result);
}

struct error *coverage_read(struct clickhouse *server, const struct scope *scope,
			    struct recording_summary *summary, struct coverage *ret)
{
	TRY(read_totals(server, scope, summary, ret));
	if (ret->multiplexed_files)
		TRY(read_counters(server, scope, summary));
	VECTOR_EACH(part, &scope->parts)
		TRY(read_recorded(server, scope, part, &summary->recorded));
	intervals_merge(&summary->recorded);
	summary->recorded_ns = intervals_overlap(&summary->recorded, 0, UINT64_MAX).length;
	return read_gaps(server, scope, summary);
}
