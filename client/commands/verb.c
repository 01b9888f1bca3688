#include "client/commands/verb.h"

#include "common/base/text.h"
#include "common/base/units.h"

struct error *as_usage_error(struct error *error)
{
	if (error)
		error->kind = ERROR_USAGE;
	return error;
}

static const struct given_option *last_given(const struct invocation *invocation, const char *name)
{
	const struct given_option *last = NULL;

	VECTOR_EACH(option, &invocation->options)
		if (text_equal(option->name, name))
			last = option;
	return last;
}

bool invocation_has(const struct invocation *invocation, const char *name)
{
	return last_given(invocation, name);
}

const char *invocation_text(const struct invocation *invocation, const char *name)
{
	const struct given_option *option = last_given(invocation, name);

	return option ? option->value : NULL;
}

void invocation_texts(const struct invocation *invocation, const char *name, struct strings *out)
{
	VECTOR_EACH(option, &invocation->options)
		if (text_equal(option->name, name))
			strings_add(out, option->value);
}

struct error *invocation_number(const struct invocation *invocation, const char *name, uint64_t min,
				uint64_t max, uint64_t *ret)
{
	const char *text = invocation_text(invocation, name);
	uint64_t value;

	if (!text)
		return NULL;
	if (text_to_u64(text, &value) && value >= min && value <= max) {
		*ret = value;
		return NULL;
	}
	if (max >= INT64_MAX)
		return error_new(ERROR_USAGE, "--%s: '%s' is not a whole number from %ju up.", name,
				 text, (uintmax_t)min);
	return error_new(ERROR_USAGE, "--%s: '%s' is not a whole number from %ju to %ju.", name,
			 text, (uintmax_t)min, (uintmax_t)max);
}

struct error *invocation_duration(const struct invocation *invocation, const char *name,
				  uint64_t *ret)
{
	const char *text = invocation_text(invocation, name);

	return text ? as_usage_error(error_context(duration_parse(text, ret), "--%s", name)) : NULL;
}

struct error *invocation_choice(const struct invocation *invocation, const char *name,
				const char *const *choices, int *ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};
	const char *text = invocation_text(invocation, name);

	if (!text)
		return NULL;
	for (int i = 0; choices[i]; i++) {
		if (text_equal(text, choices[i])) {
			*ret = i;
			return NULL;
		}
		buffer_printf(&names, "%s%s", i ? ", " : "", choices[i]);
	}
	return error_new(ERROR_USAGE, "--%s: '%s' is not one of %s.", name, text,
			 buffer_text(&names));
}

bool invocation_names_daemon(const struct invocation *invocation)
{
	const struct link_address *address = &invocation->address;

	return invocation_has(invocation, "system") || address->socket || address->user ||
	       address->host;
}
