/* How much some samples stand for. */
#pragma once

#include "client/recording/summary.h"
#include "common/base/json.h"
#include "common/base/units.h"

#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_COUNT "count"

struct weight {
	amount_t value;
	uint64_t count;	 /* samples */
	double variance; /* of the value, through sampling: the sum of the periods' squares */
};

static inline void weight_add(struct weight *sum, const struct weight *part)
{
	sum->value += part->value;
	sum->count += part->count;
	sum->variance += part->variance;
}

/* Negative when `a` is the heavier, so that sorting puts it first. */
static inline int weight_compare(const struct weight *a, const struct weight *b)
{
	if (a->value != b->value)
		return a->value > b->value ? -1 : 1;
	return (a->count < b->count) - (a->count > b->count);
}

/* 0 when the whole is. */
static inline double amount_percent(amount_t part, amount_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

/* Every digit. */
struct short_text amount_digits(amount_t amount);
/* For people: nanoseconds as "12.34s" or "5.1ms", and a count as it is. */
struct short_text amount_format(amount_t amount, const char *unit);
/* As a whole number, however large. */
void json_set_amount(struct json_object *object, const char *key, amount_t amount);
