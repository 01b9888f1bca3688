#include "common/perfdata/totals.h"

#include "common/base/word_hash.h"
#include "common/perfdata/compose.h"

#include <limits.h>
#include <xxhash.h>

/* A file with more has no totals. */
#define SERIES_MAX 4096
#define ROWS_MAX 65536

#define HELD_FIELDS                                                                                \
	(COMPOSED_SAMPLE_TYPE | PERF_SAMPLE_PERIOD | PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN |    \
	 PERF_SAMPLE_RAW | PERF_SAMPLE_CGROUP)

struct growing_series {
	struct totals_series series;
	VECTOR(struct totals_row) rows; /* by minute */
	char cgroup[];
};

void totals_clear(struct totals *totals)
{
	VECTOR_EACH(series, &totals->series) {
		VECTOR_CLEAR(&(*series)->rows);
		free(*series);
	}
	VECTOR_CLEAR(&totals->series);
	flat_map_clear(&totals->by_key);
}

bool totals_can_hold(const struct perf_event_attr *attr)
{
	return !(attr->sample_type & ~(uint64_t)HELD_FIELDS) &&
	       (attr->sample_type & PERF_SAMPLE_PERIOD || !attr->freq);
}

/* Adds the tally to its series, which is made if need be. NULL when there is no room. */
static struct growing_series *add_to_series(struct totals *totals, const struct totals_key *key,
					    const struct totals_sample *sample,
					    const struct tally *tally)
{
	uint64_t words[5] = {sample->cgroup ? sample->data->cgroup : 0};

	memcpy(words + 1, key, sizeof(*key));

	uint64_t hash = hash_words(words, ARRAY_SIZE(words));
	struct growing_series *series = flat_map_get_pointer(&totals->by_key, hash);

	if (series)
		return tally_add(&series->series.tally, tally) ? series : NULL;
	if (totals->series.count == SERIES_MAX)
		return NULL;

	size_t length = sample->cgroup ? strlen(sample->cgroup) : 0;

	series = xcalloc(1, sizeof(*series) + length + 1);
	series->series = (struct totals_series){.key = *key, .tally = *tally};
	memcpy(series->cgroup, sample->cgroup ?: "", length);
	VECTOR_PUSH(&totals->series, series);
	flat_map_put_pointer(&totals->by_key, hash, series);
	return series;
}

static void add_row(struct totals *totals, struct growing_series *series, struct totals_row row)
{
	size_t at = series->rows.count;

	while (at && series->rows.items[at - 1].minute > row.minute)
		at--;
	if (at && series->rows.items[at - 1].minute == row.minute) {
		series->rows.items[at - 1].count += row.count;
		series->rows.items[at - 1].sum += row.sum;
		return;
	}
	VECTOR_PUSH(&series->rows, row);
	memmove(series->rows.items + at + 1, series->rows.items + at,
		(series->rows.count - 1 - at) * sizeof(row));
	series->rows.items[at] = row;
	totals->overflowed |= ++totals->rows > ROWS_MAX;
}

static int32_t minute_of(const struct notes *notes, uint64_t wall)
{
	return (int32_t)(wall / TOTALS_STEP - notes->clocks.items->wall / TOTALS_STEP);
}

void totals_add(struct totals *totals, const struct totals_sample *sample,
		const struct notes *notes)
{
	uint64_t time = sample->data->origin.time, period = sample->data->period;
	struct wait_slice slice = wait_slice_of(time, period, sample->data->address);
	bool timed = sample->is_wait && !slice.estimate;
	uint64_t length = MIN(period, slice.end);
	struct tally tally = timed ? tally_of_wait(slice.end - length, slice.end, length)
				   : tally_of_sample(sample->is_wait ? slice.end : time, period);
	struct totals_key key = sample->key;

	totals->samples++;
	if (totals->overflowed || (sample->is_wait && (!slice.state || !tally.sum)))
		return;
	key.state = sample->is_wait ? (uint16_t)slice.state : WAIT_UNKNOWN;

	struct growing_series *series = add_to_series(totals, &key, sample, &tally);

	if (!series) {
		totals->overflowed = true;
		return;
	}

	/* The clock pair that closes the file is not known yet, and no wait begins after it. */
	uint64_t wall = notes_wall_time(notes, tally.from);

	if (!timed) {
		add_row(totals, series, (struct totals_row){minute_of(notes, wall), 1, period});
		return;
	}
	for (uint64_t from = wall, part; length && !totals->overflowed;
	     from += part, length -= part) {
		part = MIN(length, TOTALS_STEP - from % TOTALS_STEP);
		add_row(totals, series,
			(struct totals_row){minute_of(notes, from), part == length, part});
	}
}

static uint64_t checksum_of(const char *section, size_t size)
{
	return XXH3_64bits(section + sizeof(uint64_t), size - sizeof(uint64_t));
}

void totals_encode(const struct totals *totals, const struct notes *notes, struct buffer *out)
{
	if (totals->overflowed || totals->samples != notes->samples || !notes->clocks.count)
		return;

	size_t start = out->size;
	struct totals_header header = {
		.version = TOTALS_VERSION,
		.phase = notes->clocks.items->wall % TOTALS_STEP,
		.from = UINT64_MAX,
	};

	VECTOR_EACH(each, &totals->series) {
		header.from = MIN(header.from, (*each)->series.tally.from);
		header.to = MAX(header.to, (*each)->series.tally.to);
	}
	buffer_add(out, &header, sizeof(header));
	VECTOR_EACH(each, &totals->series) {
		struct totals_series series = (*each)->series;

		series.row_count = (uint32_t)(*each)->rows.count;
		buffer_add(out, &series, sizeof(series));
		buffer_add(out, (*each)->cgroup, strlen((*each)->cgroup) + 1);
		buffer_add(out, (*each)->rows.items, series.row_count * sizeof(struct totals_row));
	}
	header.checksum = checksum_of(out->data + start, out->size - start);
	memcpy(out->data + start, &header, sizeof(header));
}

bool totals_next(struct cursor *rest, struct totals_entry *ret)
{
	if (!rest->left)
		return false;
	cursor_copy(rest, &ret->series, sizeof(ret->series));
	ret->cgroup = cursor_text(rest);
	ret->rows = cursor_slice(rest, ret->series.row_count * sizeof(struct totals_row));
	return !rest->failed;
}

bool totals_open(const struct buffer *section, size_t event_count, struct totals_header *ret,
		 struct cursor *rest)
{
	struct totals_entry entry;

	*rest = cursor_over(section->data, section->size);
	cursor_copy(rest, ret, sizeof(*ret));
	if (rest->failed || ret->version != TOTALS_VERSION ||
	    ret->checksum != checksum_of(section->data, section->size))
		return false;

	struct cursor all = *rest;

	while (totals_next(&all, &entry)) {
		const struct totals_key *key = &entry.series.key;

		if (key->event >= event_count || key->state > WAIT_RUNNABLE ||
		    key->comm[TASK_NAME_SIZE - 1] || !entry.series.tally.count ||
		    strlen(entry.cgroup) > PATH_MAX)
			return false;
	}
	return !all.failed;
}
