#include "client/profile/weight.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define TEN_TO_THE_19 10000000000000000000ULL

struct short_text amount_digits(amount_t amount)
{
	struct short_text digits;

	if (amount <= UINT64_MAX)
		(void)snprintf(digits.text, sizeof(digits.text), "%" PRIu64, (uint64_t)amount);
	else
		(void)snprintf(digits.text, sizeof(digits.text), "%" PRIu64 "%019" PRIu64,
			       (uint64_t)(amount / TEN_TO_THE_19),
			       (uint64_t)(amount % TEN_TO_THE_19));
	return digits;
}

struct short_text amount_format(amount_t amount, const char *unit)
{
	struct short_text text;

	if (!text_equal(unit, UNIT_NANOSECONDS))
		return amount_digits(amount);
	if (amount < NS_PER_S)
		return duration_format((uint64_t)amount);
	(void)snprintf(text.text, sizeof(text.text), "%.2fs", (double)amount / NS_PER_S);
	return text;
}

void json_set_amount(struct json_object *object, const char *key, amount_t amount)
{
	json_set(object, key,
		 amount <= UINT64_MAX
			 ? json_object_new_uint64((uint64_t)amount)
			 : json_object_new_double_s((double)amount, amount_digits(amount).text));
}
