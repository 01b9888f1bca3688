#include "common/probes/fetch.h"

#include "common/base/text.h"
#include "common/probes/fields.h"

#include <inttypes.h>

/* The checks come first, so that a string that is too long can't take their room. */
struct definition {
	struct buffer checks, values;
};

struct composer {
	const struct probe_sites *sites;
	struct definition *definitions;
	size_t count;
	size_t strings; /* in each */
};

static void composer_clear(struct composer *composer)
{
	for (size_t i = 0; i < composer->count; i++) {
		buffer_clear(&composer->definitions[i].checks);
		buffer_clear(&composer->definitions[i].values);
	}
	free(composer->definitions);
}

/* NULL unless the value starts from an argument of a user probe. */
static const struct operand *operand_at(const struct composer *composer,
					const struct probe_value *value, size_t site)
{
	return value->argument && composer->sites
		       ? &composer->sites->items[site].arguments[value->argument - 1]
		       : NULL;
}

static struct error *check_argument(const struct probe_sites *sites, unsigned argument)
{
	VECTOR_EACH(site, sites) {
		if (argument > site->argument_count)
			return error_hint(
				error_new(ERROR_INVALID_OPTION,
					  "There is no arg%u: %" PRIu64 " are known at this place.",
					  argument, site->argument_count),
				"Name its register or address, as in size=%%si or size=+8(%%sp).");
		if (site->arguments[argument - 1].kind == OPERAND_UNREACHABLE)
			return error_new(
				ERROR_INVALID_OPTION,
				"arg%u is where a probe can't fetch it: in a floating-point "
				"register, an indexed array or a variable with no symbol.",
				argument);
	}
	return NULL;
}

/* A field has one type. A constant fits any, but a register's upper bits mean nothing. */
static struct error *argument_type(const struct composer *composer, const struct probe_value *value,
				   char **ret)
{
	const struct operand *chosen = operand_at(composer, value, 0);

	for (size_t i = 1; i < composer->count; i++) {
		const struct operand *other = operand_at(composer, value, i);

		if (chosen->kind == OPERAND_CONSTANT)
			chosen = other->kind != OPERAND_CONSTANT || other->size > chosen->size
					 ? other
					 : chosen;
		else if (other->kind != OPERAND_CONSTANT && !value->type &&
			 (other->size != chosen->size || other->is_signed != chosen->is_signed))
			return error_hint(
				error_new(ERROR_INVALID_OPTION,
					  "arg%u has different types at the probe's places.",
					  value->argument),
				"Give it the narrowest, as in arg%u:s32.", value->argument);
	}
	*ret = xasprintf("%c%d", chosen->is_signed ? 's' : 'u', 8 * chosen->size);
	return NULL;
}

static struct error *check_width(const struct composer *composer, const struct probe_value *value)
{
	unsigned long bits =
		value->type && strchr("usx", *value->type) ? strtoul(value->type + 1, NULL, 10) : 0;

	for (size_t i = 0; i < composer->count; i++) {
		const struct operand *operand = operand_at(composer, value, i);

		if (operand->kind != OPERAND_CONSTANT && bits > 8UL * operand->size)
			return error_new(ERROR_INVALID_OPTION, "arg%u has only %d bits.",
					 value->argument, 8 * operand->size);
	}
	return NULL;
}

static char *source_text(const struct composer *composer, const struct probe_value *value,
			 size_t site)
{
	const struct operand *operand = operand_at(composer, value, site);

	if (!operand)
		return value->source ? xstrdup(value->source)
				     : xasprintf("$arg%u", value->argument);
	if (operand->kind == OPERAND_CONSTANT)
		return xasprintf("\\%" PRId64, operand->number);
	if (operand->kind == OPERAND_REGISTER)
		return xasprintf("%%%s", operand->base);
	/* The kernel adds this to the address that the file's start would have beside the probe. */
	if (operand->kind == OPERAND_GLOBAL)
		return xasprintf("@+%" PRId64, (int64_t)(composer->sites->items[site].offset +
							 (uint64_t)operand->number));
	return xasprintf("%+" PRId64 "(%%%s)", operand->number, operand->base);
}

static bool is_pointer_to_text(const struct probe_value *value)
{
	return probe_value_is_text(value) && !value->load_count &&
	       !(value->source && (*value->source == '@' || text_equal(value->source, "$comm")));
}

static char *fetch_text(const struct composer *composer, const struct probe_value *value,
			size_t site)
{
	AUTO_FREE char *source = source_text(composer, value, site);

	if (is_pointer_to_text(value))
		return xasprintf("+0(%s)", source);
	return xasprintf("%s%s%.*s", value->loads, source, (int)value->load_count,
			 "))))))))))))))))");
}

static bool may_fault(const struct composer *composer, const struct probe_value *value, size_t site)
{
	const struct operand *operand = operand_at(composer, value, site);

	return value->load_count || (value->source && *value->source == '@') ||
	       (operand && (operand->kind == OPERAND_MEMORY || operand->kind == OPERAND_GLOBAL));
}

static struct error *add_value(struct composer *composer, const struct probe_value *value)
{
	AUTO_FREE char *own_type = NULL;
	bool is_text = probe_value_is_text(value), checked = false;

	if (value->argument && composer->sites)
		TRY(check_argument(composer->sites, value->argument));
	if (value->argument && composer->sites && !value->load_count && !is_text) {
		TRY(argument_type(composer, value, &own_type));
		TRY(check_width(composer, value));
	}
	for (size_t i = 0; i < composer->count; i++)
		checked |= !is_text && may_fault(composer, value, i);
	composer->strings += is_text || checked;
	for (size_t i = 0; i < composer->count; i++) {
		struct definition *definition = &composer->definitions[i];
		AUTO_FREE char *fetch = fetch_text(composer, value, i);
		const char *type = value->type ?: own_type;

		buffer_printf(&definition->values, " %s=%s%s%s", value->name, fetch,
			      type ? ":" : "", type ?: "");
		if (checked)
			buffer_printf(&definition->checks, " %s" PROBE_CHECK_SUFFIX "=%s:string",
				      value->name, may_fault(composer, value, i) ? fetch : "$comm");
	}
	return NULL;
}

static void add_arguments(struct composer *composer, const struct probe_values *given,
			  struct strings *warnings)
{
	uint64_t count = 0;

	VECTOR_EACH(site, composer->sites)
		count = MAX(count, site->argument_count);
	for (unsigned argument = 1; argument <= count; argument++) {
		AUTO_FREE char *name = xasprintf("arg%u", argument);
		struct probe_value value = {.name = name, .loads = "", .argument = argument};
		bool taken = false;

		VECTOR_EACH(other, given)
			taken |= text_equal(other->name, name);

		AUTO(error_free) struct error *error = taken ? NULL : add_value(composer, &value);

		if (error)
			VECTOR_PUSH(warnings, xasprintf("%s It is left out.", error->message));
	}
}

struct error *fetch_compose(const struct fetch_request *request, struct strings *out,
			    struct strings *warnings)
{
	size_t count = request->sites ? request->sites->count : 1;
	AUTO_CLEAR(composer_clear)
	struct composer composer = {
		.sites = request->sites,
		.definitions = xcalloc(count, sizeof(struct definition)),
		.count = count,
	};

	if (request->with_arguments && request->sites)
		add_arguments(&composer, request->values, warnings);
	VECTOR_EACH(value, request->values)
		TRY(add_value(&composer, value));
	for (size_t i = 0; i < count; i++)
		VECTOR_PUSH(out,
			    xasprintf("%s%s%s", buffer_text(&composer.definitions[i].checks),
				      buffer_text(&composer.definitions[i].values),
				      composer.strings > 1 ? " " PROBE_LAST_STRING "=$comm" : ""));
	return NULL;
}
