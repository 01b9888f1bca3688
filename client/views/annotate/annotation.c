#include "client/views/annotate/annotation.h"

#include "client/terminal/terminal.h"
#include "client/views/annotate/listing.h"
#include "client/views/function_name.h"
#include "common/base/log.h"

#include <stdio.h>

/* One function's code at one address: overloads and JIT versions share a name, but not this. */
struct function_copy {
	const struct location *entry;
	const char *group; /* the label's value, or NULL */
	VECTOR(struct counted_location) counted;
	struct weight weight;
	bool selected;
	const char *focus; /* the inlined function that it was selected for, or NULL */
};

struct grouped_listing {
	struct listing listing;
	const char *group;
};

struct annotation {
	const struct scale *scale;
	struct symbols *symbols;
	VECTOR(struct function_copy) copies;
	struct weight whole;
	VECTOR(struct grouped_listing) listings;
	size_t left_out; /* by the limit */
};

static void annotation_clear(struct annotation *annotation)
{
	VECTOR_EACH(copy, &annotation->copies)
		VECTOR_CLEAR(&copy->counted);
	VECTOR_CLEAR(&annotation->copies);
	VECTOR_EACH(each, &annotation->listings)
		listing_clear(&each->listing);
	VECTOR_CLEAR(&annotation->listings);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct location *a = ((const struct counted_location *)left)->location;
	const struct location *b = ((const struct counted_location *)right)->location;

	return (a->address > b->address) - (a->address < b->address);
}

static int compare_copies(const void *left, const void *right)
{
	const struct function_copy *a = left, *b = right;

	return weight_compare(&a->weight, &b->weight)
		       ?: (a->entry->start > b->entry->start) - (a->entry->start < b->entry->start);
}

static void group_by_copy(struct annotation *annotation, const char *label)
{
	const struct profile *profile = annotation->scale->profile;
	int column = label_sets_column(&profile->labels, label);
	AUTO_CLEAR(flat_map_clear) struct flat_map copies = {0}; /* each one's index plus 1 */

	VECTOR_EACH(cell, &profile->cells) {
		const struct location *leaf = profile_leaf(profile, cell->key.stack);
		struct weight weight =
			scale_weigh(annotation->scale, cell->key.meter, &cell->reading);

		if (!weight.value && !weight.count)
			continue;

		const struct location *entry =
			symbols_locate_near(profile->symbols, leaf, leaf->start);
		uint64_t value =
			column < 0 ? 0
				   : label_sets_value(&profile->labels, cell->key.labels, column);
		uint64_t key = value << 32 | entry->index;

		if (!annotation->copies.count || !flat_map_get(&copies, key)) {
			VECTOR_PUSH(
				&annotation->copies,
				(struct function_copy){
					.entry = entry,
					.group = value ? label_sets_text(&profile->labels,
									 cell->key.labels, column)
						       : NULL,
				});
			flat_map_put(&copies, key, annotation->copies.count);
		}

		struct function_copy *copy =
			&annotation->copies.items[flat_map_get(&copies, key) - 1];

		VECTOR_PUSH(&copy->counted, (struct counted_location){leaf, weight});
		weight_add(&copy->weight, &weight);
		weight_add(&annotation->whole, &weight);
	}
	VECTOR_SORT(&annotation->copies, compare_copies);
}

/* Sorts them, and leaves one for each address. */
static void merge_addresses(struct function_copy *copy)
{
	size_t kept = 0;

	VECTOR_SORT(&copy->counted, compare_addresses);
	VECTOR_EACH(counted, &copy->counted)
		if (kept && !compare_addresses(counted, &copy->counted.items[kept - 1]))
			weight_add(&copy->counted.items[kept - 1].weight, &counted->weight);
		else
			copy->counted.items[kept++] = *counted;
	copy->counted.count = kept;
}

static const char *find_inlined(struct symbols *symbols, const struct function_copy *copy,
				const char *name)
{
	VECTOR_EACH(counted, &copy->counted)
		for (const struct source_frame *frame =
			     symbols_frames(symbols, counted->location).items;
		     frame->inlined; frame++)
			if (function_name_matches(frame->function->name, name))
				return frame->function->name;
	return NULL;
}

static struct error *explain_absence(const struct annotation *annotation, const char *name)
{
	AUTO_FREE const char **known = xcalloc(annotation->copies.count + 1, sizeof(*known));

	for (size_t i = 0; i < annotation->copies.count; i++)
		known[i] = annotation->copies.items[i].entry->function->name;
	return function_name_suggest(error_new(ERROR_FAILED, "No %s fall in a function named '%s'.",
					       annotation->scale->count->name, name),
				     name, known, annotation->copies.count);
}

static struct error *select_copies(struct annotation *annotation, const char *typed)
{
	AUTO_FREE char *name = function_name_parse(typed);
	const char *focus;
	bool found = false;

	VECTOR_EACH(copy, &annotation->copies)
		if (function_name_matches(copy->entry->function->name, name))
			found = copy->selected = true;
	if (found)
		return NULL;
	VECTOR_EACH(copy, &annotation->copies)
		if ((focus = find_inlined(annotation->symbols, copy, name))) {
			found = copy->selected = true;
			copy->focus = focus;
		}
	return found ? NULL : explain_absence(annotation, typed);
}

static struct json_object *make_json(const struct annotation *annotation, const char *label)
{
	struct json_object *reply = json_object_new_object();
	struct json_object *functions = json_object_new_array();

	json_set_text(reply, "unit", annotation->scale->count->name);
	json_set_u64(reply, "total", annotation->whole.count);
	json_set_text(reply, "measure", annotation->scale->measure->name);
	json_set_text(reply, "measure_unit", annotation->scale->measure->unit);
	json_set_amount(reply, "value", annotation->whole.value);
	json_set(reply, "functions", functions);
	VECTOR_EACH(each, &annotation->listings) {
		struct json_object *function = listing_json(&each->listing);

		if (label)
			json_set_text(function, "by", each->group);
		json_object_array_add(functions, function);
	}
	return reply;
}

static void print_text(const struct annotation *annotation, const char *label)
{
	const struct grouped_listing *listings = annotation->listings.items;
	const struct listing_scale scale = {annotation->scale->measure, annotation->scale->count,
					    annotation->whole.value};

	terminal_page_result();
	for (size_t i = 0; i < annotation->listings.count; i++) {
		AUTO_FREE char *group =
			label ? xasprintf(", %s %s", label, listings[i].group ?: "[unknown]")
			      : NULL;

		fputs(i ? "\n" : "", stdout);
		listing_print(&listings[i].listing, &scale, group);
	}
}

static struct error *build_listings(struct annotation *annotation,
				    const struct annotation_options *options)
{
	group_by_copy(annotation, options->label);
	VECTOR_EACH(name, &options->names)
		TRY(select_copies(annotation, *name));
	VECTOR_EACH(copy, &annotation->copies) {
		if (!copy->selected)
			continue;
		if (annotation->listings.count == options->limit) {
			annotation->left_out++;
			continue;
		}
		merge_addresses(copy);
		VECTOR_PUSH(&annotation->listings, (struct grouped_listing){.group = copy->group});
		listing_build(annotation->symbols, copy->counted.items, copy->counted.count,
			      copy->focus, &VECTOR_LAST(&annotation->listings)->listing);
	}
	return NULL;
}

struct scale annotation_scale(const struct profile *profile, bool chosen)
{
	const struct measure *count =
		profile_count_measure(profile, measures_find(&profile->measures, "instructions"));

	/* A trace's times are too coarse to tell its instructions apart. */
	return (struct scale){profile, profile->traced && !chosen ? count : profile->measure,
			      count};
}

struct error *annotation_print(const struct scale *scale, const struct annotation_options *options)
{
	AUTO_CLEAR(annotation_clear)
	struct annotation annotation = {.scale = scale, .symbols = scale->profile->symbols};
	AUTO(json_object_put) struct json_object *reply = NULL;

	/* All are built before the pager starts, since a download shows its progress. */
	TRY(build_listings(&annotation, options));
	if (annotation.left_out)
		log_warning("--limit leaves out %zu lighter listings.", annotation.left_out);
	if (options->json)
		terminal_print_json(reply = make_json(&annotation, options->label));
	else
		print_text(&annotation, options->label);
	return NULL;
}

struct error *annotation_json(const struct scale *scale, const struct annotation_options *options,
			      struct json_object **ret)
{
	AUTO_CLEAR(annotation_clear)
	struct annotation annotation = {.scale = scale, .symbols = scale->profile->symbols};

	TRY(build_listings(&annotation, options));
	*ret = make_json(&annotation, options->label);
	return NULL;
}
