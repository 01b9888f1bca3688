/* The syntax of uprobes, USDT probes and kprobes. */
#include "common/base/text.h"
#include "common/host/event_parser.h"

#include <ctype.h>

#define USER_PATH ", with a PATH that starts with '/'"

static const struct probe_form {
	const char *prefix, *pmu, *rest;
	enum event_kind kind;
	bool on_return, usdt;
} probe_forms[] = {
	{"uprobe:", "uprobe", "PATH:SYMBOL" USER_PATH, EVENT_UPROBE, false, false},
	{"uretprobe:", "uprobe", "PATH:SYMBOL" USER_PATH, EVENT_UPROBE, true, false},
	{"usdt:", "uprobe", "PATH:PROVIDER:NAME" USER_PATH, EVENT_UPROBE, false, true},
	{"kprobe:", "kprobe", "SYMBOL", EVENT_KPROBE, false, false},
	{"kretprobe:", "kprobe", "SYMBOL", EVENT_KPROBE, true, false},
};

static const struct probe_form *probe_form_of(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(probe_forms); i++)
		if (text_after(text, probe_forms[i].prefix))
			return &probe_forms[i];
	return NULL;
}

bool event_is_probe(const char *text)
{
	return probe_form_of(text);
}

/* The last colon starts modifiers, unless it is half of C++'s "::", or ends a provider. */
static size_t symbol_length(const struct probe_form *form, const char *symbol)
{
	const char *colon = strrchr(symbol, ':');

	if (colon && colon > symbol && colon[-1] != ':' && event_text_is_modifiers(colon + 1) &&
	    !(form->usdt && colon == strchr(symbol, ':')))
		return (size_t)(colon - symbol);
	return strlen(symbol);
}

static struct error *check_values(const struct probe_form *form, const struct probe_values *values)
{
	VECTOR_EACH(value, values) {
		if (!form->on_return && text_equal(value->source, "$retval"))
			return error_hint(
				event_error("'%s' is known only when the function returns.",
					    value->name),
				"Use a %cretprobe.", form->pmu[0]);
		if (form->on_return && value->argument && form->kind == EVENT_UPROBE)
			return error_hint(
				event_error("'%s' is gone when the function returns.", value->name),
				"Use a uprobe.");
	}
	return NULL;
}

/*
 * A return probe replaces the word on top of the stack, which is the return address only at
 * a function's entry.
 */
static struct error *check_place(const struct probe_form *form, const char *symbol)
{
	const char *colon = strrchr(symbol, ':');
	uint64_t line;

	if (form->on_return && colon && text_to_u64(colon + 1, &line))
		return event_error("A return probe needs a function, not a line.");
	return NULL;
}

struct error *event_add_probe(struct event_parser *parser, const char *text)
{
	const struct probe_form *form = probe_form_of(text);
	const char *path = text + strlen(form->prefix), *start = path;
	bool user = form->kind == EVENT_UPROBE;
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};

	if (user)
		start = strchr(path, ':') ? strchr(path, ':') + 1 : "";
	if (!*start || (user && *path != '/'))
		return event_error("Write it as %s%s.", form->prefix, form->rest);

	AUTO(error_free) struct error *absent = pmu_load(parser->host, form->pmu, &pmu);

	if (absent)
		return error_hint(
			error_new(ERROR_UNSUPPORTED, "This kernel has no %ss.", form->pmu),
			"It needs CONFIG_%cPROBE_EVENTS.", toupper(form->pmu[0]));

	const char *values = probe_values_start(start);
	AUTO_FREE char *name = xstrndup(text, (size_t)(values - text));
	struct event_spec *event = event_parser_add(parser, form->kind, text_trim(name), pmu.type);
	const char *symbol = name + (start - text);
	size_t length = symbol_length(form, symbol);

	event->probe_symbol = xstrndup(symbol, length);
	event->probe_path = user ? xstrndup(path, (size_t)(start - path) - 1) : NULL;
	event->probe_on_return = form->on_return;
	event->probe_is_usdt = event->probe_takes_arguments = form->usdt;
	TRY(check_place(form, event->probe_symbol));
	TRY(probe_values_parse(values, &event->probe_values));
	TRY(check_values(form, &event->probe_values));
	TRY(event_apply_modifiers(symbol + length + !!symbol[length], event));
	return form->on_return ? event_apply_terms(&pmu, "retprobe", event) : NULL;
}
