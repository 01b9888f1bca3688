#include "client/profile/operation_labels.h"

#include <inttypes.h>
#include <stdio.h>

#define LINE_SIZE 64
#define SMALL_PAGE_SIZE 4096

#define OUTCOME(name) (1U << OUTCOME_##name)

static const struct operation *operation_of(const struct label_subject *subject)
{
	static const struct operation none;

	return subject->sample ? &subject->sample->operation : &none;
}

static void format_address(uint64_t address, struct short_text *out)
{
	(void)snprintf(out->text, sizeof(out->text), "0x%" PRIx64, address);
}

static void format_octave(uint64_t least, struct short_text *out)
{
	(void)snprintf(out->text, sizeof(out->text), "%" PRIu64 "-%" PRIu64, least, 2 * least - 1);
}

static struct label_value address_value(const struct label_subject *subject, uint64_t alignment)
{
	const struct operation *operation = operation_of(subject);

	if (!operation->has_address)
		return label_text_value(NULL);
	return (struct label_value){.number = (int64_t)(operation->address & ~(alignment - 1)),
				    .format = format_address};
}

static struct label_value hit_or_miss(const struct label_subject *subject, unsigned access,
				      unsigned miss)
{
	unsigned outcomes = operation_of(subject)->outcomes;

	return label_text_value(outcomes & miss ? "miss" : outcomes & access ? "hit" : NULL);
}

LABEL(kind_of)
{
	return label_text_value(operation_kind_name(operation_of(subject)->kind));
}

LABEL(address_of)
{
	return address_value(subject, 1);
}

LABEL(line_of)
{
	return address_value(subject, LINE_SIZE);
}

LABEL(page_of)
{
	return address_value(subject, SMALL_PAGE_SIZE);
}

LABEL(mapping_of)
{
	const struct operation *operation = operation_of(subject);

	if (!operation->has_address)
		return label_text_value(NULL);
	if (operation->address >> 63)
		return label_text_value("[kernel]");

	const struct mapping *mapping =
		address_space_find(subject->sample->input.process->space, operation->address);

	return label_text_value(mapping ? mapping->module->path : NULL);
}

LABEL(source_of)
{
	return label_text_value(data_source_name(operation_of(subject)->source));
}

LABEL(snoop_of)
{
	return label_text_value(snoop_name(operation_of(subject)->snoop));
}

LABEL(l1d_of)
{
	return hit_or_miss(subject, OUTCOME(L1D_ACCESS), OUTCOME(L1D_MISS));
}

LABEL(llc_of)
{
	return hit_or_miss(subject, OUTCOME(LLC_ACCESS), OUTCOME(LLC_MISS));
}

LABEL(tlb_of)
{
	return hit_or_miss(subject, OUTCOME(TLB_ACCESS), OUTCOME(TLB_MISS));
}

LABEL(latency_of)
{
	uint64_t latency = MIN(operation_of(subject)->latency, UINT32_MAX);

	if (!latency)
		return label_text_value(NULL);
	return (struct label_value){.number = 1LL << (63 - __builtin_clzll(latency)),
				    .format = format_octave};
}

LABEL(prediction_of)
{
	const struct operation *operation = operation_of(subject);

	if (operation->kind < OPERATION_BRANCH || operation->prediction_unknown)
		return label_text_value(NULL);
	return label_text_value(operation->outcomes & OUTCOME(BRANCH_MISS) ? "miss" : "hit");
}

LABEL(target_of)
{
	uint64_t target = operation_of(subject)->target;

	return label_text_value(target ? sample_location(subject->sample, target)->function->name
				       : NULL);
}

static bool share_a_field(const struct operation_fields *a, const struct operation_fields *b)
{
	return (a->kind && b->kind) || (a->address && b->address) || (a->source && b->source) ||
	       (a->latency && b->latency) || (a->target && b->target) || a->outcomes & b->outcomes;
}

void operation_labels_list(struct recording *recording, struct label_keys *out)
{
	static const struct {
		struct label_key key;
		struct operation_fields needs; /* any of these */
	} table[] = {
		{{"operation", "OPERATION", .of = kind_of}, {.kind = true}},
		{{"data-address", "ADDRESS", .many_valued = true, .of = address_of},
		 {.address = true}},
		{{"cache-line", "LINE", .many_valued = true, .of = line_of}, {.address = true}},
		{{"data-page", "PAGE", .many_valued = true, .of = page_of}, {.address = true}},
		{{"data-mapping", "MAPPING", .of = mapping_of}, {.address = true}},
		{{"data-source", "SOURCE", .of = source_of}, {.source = true}},
		{{"snoop", "SNOOP", .of = snoop_of}, {.source = true}},
		{{"l1d", "L1D", .of = l1d_of}, {.source = true, .outcomes = OUTCOME(L1D_MISS)}},
		{{"llc", "LLC", .of = llc_of}, {.outcomes = OUTCOME(LLC_MISS)}},
		{{"tlb", "TLB", .of = tlb_of}, {.source = true, .outcomes = OUTCOME(TLB_MISS)}},
		{{"latency", "CYCLES", .of = latency_of}, {.latency = true}},
		{{"prediction", "PREDICTION", .of = prediction_of},
		 {.outcomes = OUTCOME(BRANCH_MISS)}},
		{{"branch-target", "TARGET", .of = target_of}, {.target = true}},
	};
	struct operation_fields told = {0};

	VECTOR_EACH(event, &recording_summary(recording)->events)
		operation_fields_add(&told, &(*event)->operations);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (share_a_field(&table[i].needs, &told))
			VECTOR_PUSH(out, table[i].key);
}
