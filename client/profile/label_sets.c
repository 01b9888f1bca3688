#include "client/profile/label_sets.h"

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"

/* Of a label with many values: how many are ranked, in how much memory, and how many are kept. */
#define VALUES_RANKED 500000
#define BYTES_RANKED (64 * MIB)
#define VALUES_KEPT 10000
#define OTHER_VALUES "[other]"

struct label_text {
	UT_hash_handle hh;
	uint32_t value;
	char text[];
};

void label_sets_clear(struct label_sets *sets)
{
	VECTOR_EACH(column, &sets->columns) {
		HASH_DESTROY(column->by_text, free);
		VECTOR_CLEAR(&column->values);
		flat_map_clear(&column->by_number);
		free((char *)column->key.name);
	}
	VECTOR_CLEAR(&sets->columns);
	VECTOR_CLEAR(&sets->values);
	flat_map_clear(&sets->by_hash);
	strings_clear(&sets->titles);
}

int label_sets_column(const struct label_sets *sets, const char *name)
{
	VECTOR_EACH(column, &sets->columns)
		if (text_equal(column->key.name, name))
			return (int)(column - sets->columns.items);
	return -1;
}

void label_sets_add_key(struct label_sets *sets, const struct label_key *key)
{
	struct label_column column = {.key = *key};

	if (label_sets_column(sets, key->name) >= 0)
		return;
	column.key.name = xstrdup(key->name);
	VECTOR_PUSH(&column.values, NULL);
	VECTOR_PUSH(&sets->columns, column);
}

static uint32_t intern_text(struct label_column *column, const char *text)
{
	struct label_text *entry = column->values.items[column->last];

	if (entry && strcmp(entry->text, text) == 0)
		return entry->value;

	size_t length = strlen(text);

	HASH_FIND(hh, column->by_text, text, length, entry);
	if (!entry && column->key.many_valued && !text_equal(text, OTHER_VALUES) &&
	    (column->values.count > VALUES_RANKED || column->bytes > BYTES_RANKED))
		return intern_text(column, OTHER_VALUES);
	if (!entry) {
		column->bytes += length;
		entry = xcalloc(1, sizeof(*entry) + length + 1);
		memcpy(entry->text, text, length + 1);
		entry->value = (uint32_t)column->values.count;
		HASH_ADD(hh, column->by_text, text, length, entry);
		VECTOR_PUSH(&column->values, entry);
	}
	return entry->value;
}

static uint32_t intern_value(struct label_column *column, struct label_value value)
{
	struct short_text digits;

	if (value.text || value.format)
		return intern_text(column, label_value_text(value, &digits));
	if (value.number < 0)
		return 0;

	uint32_t known = (uint32_t)flat_map_get(&column->by_number, (uint64_t)value.number);

	if (!known) {
		known = intern_text(column, label_value_text(value, &digits));
		flat_map_put(&column->by_number, (uint64_t)value.number, known);
	}
	return known;
}

static bool has_last_values(const struct label_sets *sets, uint32_t set)
{
	for (size_t i = 0; i < sets->columns.count; i++)
		if (label_sets_value(sets, set, (int)i) != sets->columns.items[i].last)
			return false;
	return true;
}

/* The set of each column's last value. */
static uint32_t intern_last(struct label_sets *sets)
{
	uint64_t hash = 0, known;

	if (sets->count && has_last_values(sets, sets->last))
		return sets->last;
	VECTOR_EACH(column, &sets->columns)
		hash = hash_u64(hash + column->last + 1);
	for (; (known = flat_map_get(&sets->by_hash, hash)); hash++)
		if (has_last_values(sets, (uint32_t)known - 1))
			return sets->last = (uint32_t)known - 1;
	VECTOR_EACH(column, &sets->columns)
		VECTOR_PUSH(&sets->values, column->last);
	flat_map_put(&sets->by_hash, hash, sets->count + 1ULL);
	return sets->last = sets->count++;
}

uint32_t label_sets_of(struct label_sets *sets, const struct label_subject *subject)
{
	VECTOR_EACH(column, &sets->columns)
		column->last = intern_value(column, column->key.of(&column->key, subject));
	return intern_last(sets);
}

uint32_t label_sets_of_texts(struct label_sets *sets, const char *const *texts)
{
	VECTOR_EACH(column, &sets->columns)
		column->last = intern_value(column, label_text_value(*texts++));
	return intern_last(sets);
}

struct ranked_value {
	uint64_t samples;
	uint32_t value;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked_value *a = left, *b = right;

	return (a->samples < b->samples) - (a->samples > b->samples)
		       ?: (a->value > b->value) - (a->value < b->value);
}

static void bound_column(struct label_sets *sets, size_t index, const uint64_t *samples)
{
	struct label_column *column = &sets->columns.items[index];
	uint32_t other = intern_text(column, OTHER_VALUES), *values = sets->values.items + index;
	size_t count = column->values.count, width = sets->columns.count;
	AUTO_FREE struct ranked_value *ranks = xcalloc(count, sizeof(*ranks));
	AUTO_FREE bool *dropped = xcalloc(count, sizeof(*dropped));

	for (uint32_t value = 0; value < count; value++)
		ranks[value].value = value;
	for (uint32_t set = 0; set < sets->count; set++)
		ranks[values[set * width]].samples += samples[set];
	ranks[0].samples = ranks[other].samples = UINT64_MAX;
	qsort(ranks, count, sizeof(*ranks), compare_ranks);
	for (size_t rank = VALUES_KEPT + 2; rank < count; rank++)
		dropped[ranks[rank].value] = true;
	for (uint32_t set = 0; set < sets->count; set++)
		if (dropped[values[set * width]])
			values[set * width] = other;
}

void label_sets_bound(struct label_sets *sets, const uint64_t *samples)
{
	VECTOR_EACH(column, &sets->columns)
		if (column->key.many_valued && column->values.count > VALUES_KEPT + 1)
			bound_column(sets, (size_t)(column - sets->columns.items), samples);
}

const char *label_sets_text(const struct label_sets *sets, uint32_t set, int column)
{
	const struct label_text *entry =
		sets->columns.items[column].values.items[label_sets_value(sets, set, column)];

	return entry ? entry->text : NULL;
}
