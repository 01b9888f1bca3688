#include "client/fleet/push.h"

#include "client/fleet/sample_rows.h"
#include "common/base/text.h"

#include <sys/random.h>

struct stored_meter {
	const char *event;
	const struct meter *meter;
};

/* What a file's two profiles say together. Its times are the wall clock's. */
struct file_facts {
	struct interval span, sampled;
	struct intervals recorded;
	VECTOR(struct stored_meter) meters;
	VECTOR(const struct label_key *) keys; /* that may differ among its samples */
	VECTOR(const struct recorded_gap *) gaps;
};

static void file_facts_clear(struct file_facts *facts)
{
	intervals_clear(&facts->recorded);
	VECTOR_CLEAR(&facts->meters);
	VECTOR_CLEAR(&facts->keys);
	VECTOR_CLEAR(&facts->gaps);
}

static void widen(struct interval *span, uint64_t from, uint64_t to)
{
	*span = (struct interval){MIN(span->from, from), MAX(span->to, to)};
}

static void add_profile(struct file_facts *facts, const struct pushed_file *file,
			const struct profile *profile)
{
	const struct recording_summary *summary = &profile->summary;
	const struct label_sets *sets = &profile->labels;
	/* A trace's meters have no event, but its rows have that label. */
	const char *traced =
		sets->count ? label_sets_text(sets, 0, label_sets_column(sets, "event")) : NULL;

	VECTOR_EACH(meter, &profile->meters)
		if (meter->event || traced)
			VECTOR_PUSH(&facts->meters,
				    (struct stored_meter){meter->event ?: traced, meter});
	VECTOR_EACH(times, &summary->recorded) {
		intervals_add(&facts->recorded, times->from + file->offset,
			      times->to + file->offset);
		widen(&facts->span, times->from + file->offset, times->to + file->offset);
	}
	if (!summary->timed)
		return;
	widen(&facts->sampled, summary->first_steady + file->offset,
	      summary->last_steady + file->offset);
	widen(&facts->span, facts->sampled.from, facts->sampled.to);
}

static void gather_facts(const struct pushed_file *file, struct file_facts *ret)
{
	const struct recording_summary *summary = &file->samples->summary;

	ret->span = ret->sampled = (struct interval){UINT64_MAX, 0};
	add_profile(ret, file, file->samples);
	if (file->trace)
		add_profile(ret, file, file->trace);
	intervals_merge(&ret->recorded);
	VECTOR_EACH(column, &file->samples->labels.columns)
		if (!pushed_file_label(file, column->key.name) &&
		    !strings_contain(&summary->label_keys, column->key.name))
			VECTOR_PUSH(&ret->keys, &column->key);
	VECTOR_EACH(gap, &summary->gaps)
		if (gap->end >= file->previous_end)
			VECTOR_PUSH(&ret->gaps, gap);
	if (ret->span.from > ret->span.to)
		ret->span = (struct interval){file->offset, file->offset};
}

static void add_time(struct buffer *out, amount_t ns)
{
	buffer_add_u64(out, (uint64_t)MIN(ns, UINT64_MAX));
}

static void write_push(const struct pushed_file *file, const struct file_facts *facts,
		       struct buffer *out)
{
	const struct recording_summary *summary = &file->samples->summary;
	const struct recording_summary *of_trace = file->trace ? &file->trace->summary : summary;

	buffer_add_u64(out, 0); /* pushed_ns, which push_send fills in */
	row_add_text(out, pushed_file_label(file, "host"));
	buffer_add_u64(out, file->id);
	row_add_text(out, file->session);
	row_add_text(out, basename(file->path));
	buffer_add_u64(out, file->bytes);
	row_add_flag(out, file->previous_end && summary->out_of_range);
	buffer_add_u64(out, facts->span.from);
	buffer_add_u64(out, facts->span.to);
	buffer_add_u64(out, facts->sampled.to ? facts->sampled.from : 0);
	buffer_add_u64(out, facts->sampled.to);
	buffer_add_u64(out, summary->lost);
	buffer_add_u64(out, summary->lost_sideband);
	buffer_add_u64(out, summary->truncated);
	buffer_add_u64(out, of_trace->aux_lost);
	buffer_add_u64(out, of_trace->decode_errors);
	row_add_texts(out, &file->label_names);
	row_add_texts(out, &file->label_values);
	ROW_ADD_ARRAY(out, row_add_text, key, &facts->keys, (*key)->name);
	ROW_ADD_ARRAY(out, row_add_text, key, &facts->keys, (*key)->title);
	ROW_ADD_ARRAY(out, row_add_text, each, &facts->meters, each->event);
	ROW_ADD_ARRAY(out, row_add_text, each, &facts->meters, meter_kind_name(each->meter->kind));
	ROW_ADD_ARRAY(out, row_add_text, each, &facts->meters, each->meter->unit);
	ROW_ADD_ARRAY(out, buffer_add_u64, times, &facts->recorded, times->from);
	ROW_ADD_ARRAY(out, buffer_add_u64, times, &facts->recorded, times->to);
	ROW_ADD_ARRAY(out, row_add_text, gap, &facts->gaps, (*gap)->cause);
	ROW_ADD_ARRAY(out, buffer_add_u64, gap, &facts->gaps, (*gap)->start);
	ROW_ADD_ARRAY(out, buffer_add_u64, gap, &facts->gaps, (*gap)->end);
	ROW_ADD_ARRAY(out, buffer_add_u64, gap, &facts->gaps, (*gap)->length);
	ROW_ADD_ARRAY(out, row_add_text, event, &summary->events, (*event)->name);
	ROW_ADD_ARRAY(out, add_time, event, &summary->events, (*event)->counter.enabled);
	ROW_ADD_ARRAY(out, add_time, event, &summary->events, (*event)->counter.running);
	ROW_ADD_ARRAY(out, add_time, event, &summary->events, (*event)->counter.unscaled);
}

struct error *push_prepare(const struct pushed_file *file, struct batch *ret)
{
	AUTO_CLEAR(file_facts_clear) struct file_facts facts = {0};

	gather_facts(file, &facts);
	if (facts.span.to > TIME_MAX)
		return error_new(ERROR_FAILED, "%s has times beyond the year 2105.", file->path);
	if (getrandom(&ret->push, sizeof(ret->push), 0) < 0)
		return error_errno("Can't get a random number");
	ret->day = (uint16_t)(facts.span.to / DAY_LENGTH);
	TRY(sample_rows_add(ret, file, file->samples));
	if (file->trace)
		TRY(sample_rows_add(ret, file, file->trace));
	write_push(file, &facts, batch_begin_row(ret, TABLE_PUSHES));
	return NULL;
}

struct error *push_send(struct clickhouse *server, struct batch *batch)
{
	struct buffer *last = &batch->rows[TABLE_PUSHES];

	for (enum fleet_table table = 0; table < TABLE_PUSHES; table++)
		TRY(table_insert(server, table, &batch->rows[table]));

	/* Readers rely on all other rows having been stored by this time. */
	uint64_t now = clock_now(CLOCK_REALTIME);

	memcpy(last->data + sizeof(batch->day) + sizeof(batch->push), &now, sizeof(now));
	return table_insert(server, TABLE_PUSHES, last);
}
