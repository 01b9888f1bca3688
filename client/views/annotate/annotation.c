#include "client/views/annotate/annotation.h"

#include "client/symbols/demangle.h"
#include "client/terminal/terminal.h"
#include "client/views/annotate/listing.h"
#include "common/base/flat_map.h"
#include "common/base/text.h"

#include <stdio.h>

/* One function's code at one address: overloads and JIT versions share a name, but not this. */
struct function_copy {
	const struct location *entry;
	VECTOR(struct counted_location) counted;
	uint64_t count;
	bool selected;
	const char *focus; /* the inlined function that it was selected for, or NULL */
};

struct annotation {
	struct symbols *symbols;
	struct flat_map counts; /* by location */
	VECTOR(struct function_copy) copies;
	uint64_t whole;
};

struct annotation *annotation_new(struct symbols *symbols)
{
	struct annotation *annotation = NEW(struct annotation);

	annotation->symbols = symbols;
	return annotation;
}

void annotation_free(struct annotation *annotation)
{
	VECTOR_EACH(copy, &annotation->copies)
		VECTOR_CLEAR(&copy->counted);
	VECTOR_CLEAR(&annotation->copies);
	flat_map_clear(&annotation->counts);
	free(annotation);
}

void annotation_add(struct annotation *annotation, const struct location *location, uint64_t count)
{
	uint64_t key = (uintptr_t)location;

	if (count)
		flat_map_put(&annotation->counts, key,
			     flat_map_get(&annotation->counts, key) + count);
	annotation->whole += count;
}

static int compare_addresses(const void *left, const void *right)
{
	const struct location *a = ((const struct counted_location *)left)->location;
	const struct location *b = ((const struct counted_location *)right)->location;

	return (a->address > b->address) - (a->address < b->address);
}

static int compare_counts(const void *left, const void *right)
{
	const struct function_copy *a = left, *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return (a->entry->start > b->entry->start) - (a->entry->start < b->entry->start);
}

static void group_by_copy(struct annotation *annotation)
{
	struct flat_map positions = {0}; /* an entry -> 1 + the index of its copy */

	FLAT_MAP_EACH(slot, &annotation->counts) {
		const struct location *location = (const struct location *)slot->key;
		const struct location *entry =
			symbols_locate_near(annotation->symbols, location, location->start);
		struct function_copy *copy;

		if (!flat_map_get(&positions, (uintptr_t)entry)) {
			VECTOR_PUSH(&annotation->copies, (struct function_copy){.entry = entry});
			flat_map_put(&positions, (uintptr_t)entry, annotation->copies.count);
		}
		copy = &annotation->copies.items[flat_map_get(&positions, (uintptr_t)entry) - 1];
		VECTOR_PUSH(&copy->counted, (struct counted_location){location, slot->value});
		copy->count += slot->value;
	}
	flat_map_clear(&positions);
	VECTOR_SORT(&annotation->copies, compare_counts);
}

/* "name@@VERSION" is also "name"; "name@plt" is not. */
static bool has_name(const struct function *function, const char *name)
{
	const char *rest = text_after(function->name, name);

	return rest && (!*rest || (*rest == '@' && !text_equal(rest, "@plt")));
}

static const char *find_inlined(struct symbols *symbols, const struct function_copy *copy,
				const char *name)
{
	VECTOR_EACH(counted, &copy->counted)
		for (const struct source_frame *frame =
			     symbols_frames(symbols, counted->location).items;
		     frame->inlined; frame++)
			if (has_name(frame->function, name))
				return frame->function->name;
	return NULL;
}

static struct error *explain_absence(const struct annotation *annotation, const char *name,
				     const char *unit)
{
	struct error *error =
		error_new(ERROR_FAILED, "No %s fall in a function named '%s'.", unit, name);
	AUTO_FREE const char **known = xcalloc(annotation->copies.count + 1, sizeof(*known));
	const char *near = NULL;

	if (!annotation->copies.count)
		return error_hint(error, "The recording has none that pass the filters.");
	for (size_t i = 0; i < annotation->copies.count; i++) {
		known[i] = annotation->copies.items[i].entry->function->name;
		if (!near && strstr(known[i], name))
			near = known[i];
	}
	near = near ?: text_nearest(name, known, annotation->copies.count);
	return near ? error_hint(error, "Did you mean '%s'?", near)
		    : error_hint(error, "The hottest is '%s'; 'tracectl report' lists them all.",
				 known[0]);
}

static struct error *select_copies(struct annotation *annotation, const char *typed,
				   const char *unit)
{
	AUTO_FREE char *demangled = name_demangle(typed);
	const char *name = demangled ?: typed, *focus;
	bool found = false;

	VECTOR_EACH(copy, &annotation->copies)
		if (has_name(copy->entry->function, name))
			found = copy->selected = true;
	if (found)
		return NULL;
	VECTOR_EACH(copy, &annotation->copies)
		if ((focus = find_inlined(annotation->symbols, copy, name))) {
			found = copy->selected = true;
			copy->focus = focus;
		}
	return found ? NULL : explain_absence(annotation, typed, unit);
}

struct error *annotation_print(struct annotation *annotation, const struct strings *names,
			       const char *unit, bool json)
{
	AUTO(json_object_put) struct json_object *reply = json_object_new_object();
	struct json_object *functions = json_object_new_array();
	VECTOR(struct listing) listings = {0};

	json_set_text(reply, "unit", unit);
	json_set_u64(reply, "total", annotation->whole);
	json_set(reply, "functions", functions);
	group_by_copy(annotation);
	VECTOR_EACH(name, names)
		TRY(select_copies(annotation, *name, unit));
	VECTOR_EACH(copy, &annotation->copies)
		if (copy->selected) {
			VECTOR_SORT(&copy->counted, compare_addresses);
			VECTOR_PUSH(&listings, (struct listing){0});
			listing_build(annotation->symbols, copy->counted.items, copy->counted.count,
				      copy->focus, VECTOR_LAST(&listings));
		}
	if (!json) /* only now: a download shows its progress */
		terminal_page_result();
	VECTOR_EACH(listing, &listings) {
		if (json) {
			json_object_array_add(functions, listing_json(listing));
		} else {
			fputs(listing == listings.items ? "" : "\n", stdout);
			listing_print(listing, unit, annotation->whole);
		}
		listing_clear(listing);
	}
	VECTOR_CLEAR(&listings);
	if (json)
		terminal_print_json(reply);
	return NULL;
}
