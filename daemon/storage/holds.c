#include "daemon/storage/holds.h"

#include "common/base/text.h"

void holds_clear(struct holds *holds)
{
	VECTOR_EACH(hold, holds)
		free(hold->note);
	VECTOR_CLEAR(holds);
}

/* The run must come after all the others. It joins the last one if it can. */
static void append(struct holds *holds, uint64_t first, uint64_t last, const char *note)
{
	struct hold *previous = holds->count ? VECTOR_LAST(holds) : NULL;

	note = note && *note ? note : NULL;
	if (previous && previous->last + 1 == first && text_equal(previous->note ?: "", note ?: ""))
		previous->last = last;
	else
		VECTOR_PUSH(holds, (struct hold){first, last, xstrdup(note)});
}

void holds_copy(struct holds *to, const struct holds *from)
{
	*to = (struct holds){0};
	VECTOR_EACH(hold, from)
		append(to, hold->first, hold->last, hold->note);
}

static int compare_to_hold(const void *key, const void *item)
{
	const struct hold *hold = item;
	uint64_t sequence = *(const uint64_t *)key;

	return (sequence > hold->last) - (sequence < hold->first);
}

const struct hold *holds_find(const struct holds *holds, uint64_t sequence)
{
	return holds->count ? bsearch(&sequence, holds->items, holds->count, sizeof(*holds->items),
				      compare_to_hold)
			    : NULL;
}

/* Puts the runs of `inside` in the place of all that is held from `first` to `last`. */
static void replace(struct holds *holds, uint64_t first, uint64_t last, const struct holds *inside)
{
	struct holds result = {0};

	VECTOR_EACH(hold, holds)
		if (hold->first < first)
			append(&result, hold->first, MIN(hold->last, first - 1), hold->note);
	VECTOR_EACH(hold, inside)
		append(&result, hold->first, hold->last, hold->note);
	VECTOR_EACH(hold, holds)
		if (hold->last > last)
			append(&result, MAX(hold->first, last + 1), hold->last, hold->note);
	holds_clear(holds);
	*holds = result;
}

void holds_add(struct holds *holds, uint64_t first, uint64_t last, const char *note)
{
	AUTO_CLEAR(holds_clear) struct holds inside = {0};
	uint64_t next = first;

	VECTOR_EACH(hold, holds) {
		if (note || hold->last < first || hold->first > last)
			continue;
		if (hold->first > next)
			append(&inside, next, hold->first - 1, NULL);
		append(&inside, MAX(hold->first, first), MIN(hold->last, last), hold->note);
		next = MIN(hold->last, last) + 1;
	}
	if (next <= last)
		append(&inside, next, last, note);
	replace(holds, first, last, &inside);
}

void holds_remove(struct holds *holds, uint64_t first, uint64_t last)
{
	replace(holds, first, last, &(struct holds){0});
}

struct json_object *holds_to_json(const struct holds *holds)
{
	struct json_object *array = json_object_new_array();

	VECTOR_EACH(hold, holds) {
		struct json_object *object = json_object_new_object();

		json_set_u64(object, "first", hold->first);
		json_set_u64(object, "last", hold->last);
		json_set_text(object, "note", hold->note);
		json_object_array_add(array, object);
	}
	return array;
}

void holds_from_json(struct json_object *array, struct holds *out)
{
	for (size_t i = 0; i < json_length(array); i++) {
		struct json_object *object = json_object_array_get_idx(array, i);
		uint64_t first = json_get_u64(object, "first"), last = json_get_u64(object, "last");

		if (first <= last && (!out->count || VECTOR_LAST(out)->last < first))
			append(out, first, last, json_get_text(object, "note"));
	}
}
