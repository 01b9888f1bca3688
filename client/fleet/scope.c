#include "client/fleet/scope.h"

#include "client/sources/sources.h"
#include "common/base/text.h"

#include <inttypes.h>

void scope_clear(struct scope *scope)
{
	VECTOR_EACH(part, &scope->parts)
		free(part->session);
	VECTOR_CLEAR(&scope->parts);
	buffer_clear(&scope->pushes);
	buffer_clear(&scope->files);
	buffer_clear(&scope->days);
	buffer_clear(&scope->samples);
}

static void tell_rounding(const struct scope_part *part, const struct time_range *range,
			  struct strings *warnings)
{
	/* A range includes its end, so the last instant of a bucket is as good as the next's first.
	 */
	if (range->since % BUCKET_LENGTH == 0 && (!range->until || part->until - range->until <= 1))
		return;

	AUTO_FREE char *times =
		range->since && range->until
			? moment_format_span(part->since, part->until)
			: xstrdup(moment_format(range->since ? part->since : part->until).text);

	VECTOR_PUSH(warnings,
		    xasprintf("The fleet keeps sums for whole minutes, so the range was rounded "
			      "outwards, to %s %s.",
			      !range->since  ? "end at"
			      : range->until ? "run from"
					     : "start at",
			      times));
}

static struct error *add_part(struct scope *scope, const char *source, struct time_range range,
			      struct strings *warnings)
{
	AUTO_FREE char *word = NULL;

	TRY(source_split(source, &range, &word));

	const char *session = text_after(word, FLEET_PREFIX);

	if (!session)
		return error_hint(
			error_new(ERROR_USAGE, "The fleet can't be added to '%s'.", source),
			"Push that first, or compare the two with diff.");
	if (range.first || range.last)
		return error_new(ERROR_USAGE, "The fleet knows times of day only, not a host's "
					      "seconds since its boot.");
	TRY(time_range_check(&range));

	uint64_t since = MIN(range.since, TIME_MAX - BUCKET_LENGTH) / BUCKET_LENGTH * BUCKET_LENGTH;
	uint64_t until = ALIGN_UP(MIN(range.until ?: TIME_MAX, TIME_MAX), BUCKET_LENGTH);

	VECTOR_PUSH(&scope->parts, (struct scope_part){*session ? xstrdup(session) : NULL, since,
						       MAX(until, since + BUCKET_LENGTH)});
	tell_rounding(VECTOR_LAST(&scope->parts), &range, warnings);
	return NULL;
}

struct error *scope_parse(const struct selection_options *options, struct scope *scope,
			  struct recording_summary *summary)
{
	struct buffer title = {0};

	VECTOR_EACH(source, &options->sources)
		buffer_printf(&title, "%s%s", title.size ? " " : "", *source);
	summary->title = buffer_take(&title);
	VECTOR_EACH(source, &options->sources)
		TRY(add_part(scope, *source, options->reading.range, &summary->warnings));
	return NULL;
}

/* Opens one part's condition. The caller adds that on its times, and closes it. */
static void begin_part(const struct scope *scope, const struct scope_part *part, struct buffer *out)
{
	buffer_add_text(out, part == scope->parts.items ? "((" : " OR (");
	if (!part->session)
		return;
	buffer_add_text(out, "session = ");
	sql_add_text(out, part->session);
	buffer_add_text(out, " AND ");
}

void scope_add_overlap(const struct scope *scope, const char *start, const char *end,
		       struct buffer *out)
{
	VECTOR_EACH(part, &scope->parts) {
		begin_part(scope, part, out);
		buffer_printf(out, "%s < %" PRIu64 " AND %s >= %" PRIu64 ")", start, part->until,
			      end, part->since);
	}
	buffer_add_char(out, ')');
}

static void add_sample_times(struct scope *scope)
{
	VECTOR_EACH(part, &scope->parts) {
		begin_part(scope, part, &scope->samples);
		buffer_printf(
			&scope->samples,
			"time >= toDateTime(toUInt32(%llu)) AND time < toDateTime(toUInt32(%llu)))",
			part->since / NS_PER_S, part->until / NS_PER_S);
	}
	buffer_add_char(&scope->samples, ')');
}

struct error *scope_settle(struct scope *scope, struct clickhouse *server, uint64_t horizon)
{
	AUTO_CLEAR(select_clear) struct select select = {0};
	AUTO_CLEAR(result_clear) struct result result = {0};
	uint64_t since = UINT64_MAX;

	VECTOR_EACH(part, &scope->parts)
		since = MIN(since, part->since);
	buffer_printf(&scope->pushes, "day >= %s AND end_ns >= %" PRIu64 " AND ",
		      day_literal(MAX(since, horizon)).text, horizon);
	scope_add_overlap(scope, "start_ns", "end_ns", &scope->pushes);
	select_column(&select, "max(pushed_ns)");
	select_column(&select, "min(end_ns)");
	select_column(&select, "max(end_ns)");
	buffer_printf(&select.from, "pushes WHERE %s", buffer_text(&scope->pushes));
	TRY(clickhouse_select(server, &select, &result));
	result_next(&result);
	/* So each later statement sees the same files, and none whose rows are still arriving. */
	buffer_printf(&scope->pushes, " AND pushed_ns <= %" PRIu64, cursor_u64(&result.row));
	buffer_printf(&scope->days, "day >= %s", day_literal(cursor_u64(&result.row)).text);
	buffer_printf(&scope->days, " AND day <= %s", day_literal(cursor_u64(&result.row)).text);
	buffer_printf(&scope->samples, "%s AND ", buffer_text(&scope->days));
	add_sample_times(scope);
	return result_end(&result);
}

/* GLOBAL, since two pushes of one file may have gone to different shards. */
static void add_latest(const struct scope *scope, struct buffer *out)
{
	buffer_add_text(out, " AND push GLOBAL IN (SELECT " LATEST_PUSH " FROM pushes WHERE ");
	buffer_add(out, scope->pushes.data, scope->pushes.size);
	buffer_add_text(out, " " SAME_FILE ")");
}

void scope_add_files(const struct scope *scope, const char *join, struct buffer *out)
{
	buffer_printf(out, "pushes %s WHERE ", join);
	buffer_add(out, scope->pushes.data, scope->pushes.size);
	buffer_add(out, scope->files.data, scope->files.size);
	add_latest(scope, out);
}

void scope_add_samples(const struct scope *scope, bool exact, struct buffer *out)
{
	buffer_printf(out, "pushed_samples %sWHERE ",
		      scope->needs_threads ? "ARRAY JOIN threads " : "");
	buffer_add(out, scope->samples.data, scope->samples.size);
	if (exact)
		add_latest(scope, out);
}
