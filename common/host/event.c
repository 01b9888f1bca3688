/* The outer syntax: lists, groups, modifiers and filters. */
#include "common/host/event.h"
#include "common/base/text.h"
#include "common/host/event_parser.h"
#include "common/perfdata/event_names.h"

#include <ctype.h>

#define BLANKS " \t\r\n"
#define EVENTS_MAX 8192

static void event_spec_clear(struct event_spec *event)
{
	free(event->name);
	free(event->filter);
	free(event->probe_path);
	free(event->probe_symbol);
	probe_values_clear(&event->probe_values);
	free(event->trace_system);
	free(event->trace_format);
	free(event->syscall_selection);
}

static void event_specs_truncate(struct event_specs *specs, size_t count)
{
	while (specs->count > count)
		event_spec_clear(&specs->items[--specs->count]);
}

void event_specs_clear(struct event_specs *specs)
{
	event_specs_truncate(specs, 0);
	VECTOR_CLEAR(specs);
}

/* What follows the word "if", or NULL when `at` is not blanks and then that word. */
static const char *filter_at(const char *at)
{
	const char *rest =
		isspace((unsigned char)*at) ? text_after(at + strspn(at, BLANKS), "if") : NULL;

	return rest && (!*rest || *rest == '(' || isspace((unsigned char)*rest)) ? rest : NULL;
}

/* A comma ends an event, but not among terms, in a probe's path or in a C++ name's brackets. */
static size_t event_length(const char *text, bool in_group)
{
	bool probe = event_is_probe(text), has_terms = !probe && !text_after(text, "mem:");
	bool in_terms = false, quoted = false;
	const char *at = text;
	int depth = 0;

	if (probe && *text == 'u') {
		at = strchr(text, ':') + 1;
		at = strchr(at, ':') ?: at;
	}
	for (; *at; at++) {
		quoted ^= in_terms && *at == '\'';
		in_terms ^= has_terms && !quoted && *at == '/';
		if (in_terms)
			continue;
		if (probe)
			depth += !!strchr("(<[{", *at) - (depth && strchr(")>]", *at));
		if (filter_at(at) || (!depth && (*at == ',' || (in_group && *at == '}'))))
			break;
		depth -= depth && *at == '}';
	}
	while (at > text && isspace((unsigned char)at[-1]))
		at--;
	return (size_t)(at - text);
}

/* Address filters are themselves separated by commas. */
static size_t filter_length(const char *text, bool in_group, bool commas)
{
	const char *at = text;
	char quote = '\0';

	for (; *at; at++) {
		if (!commas && (quote ? *at == quote : *at == '"' || *at == '\''))
			quote = quote ? '\0' : *at;
		else if (!quote && ((*at == ',' && !commas) || (*at == '}' && in_group)))
			break;
	}
	return (size_t)(at - text);
}

/* Cuts `copy` up. A tracepoint's name keeps its colon. */
static struct error *split_event(char *copy, struct event_text *text)
{
	char *slash = strchr(copy, '/'), *colon = strrchr(copy, ':');

	text->name = copy;
	if (slash) {
		char *closing = strrchr(copy, '/');

		if (closing == slash)
			return event_error("Its terms lack the closing '/'.");
		*slash = *closing = '\0';
		text->terms = slash + 1;
		text->modifiers = closing + 1 + (closing[1] == ':');
	} else if (colon && (colon != strchr(copy, ':') || event_text_is_modifiers(colon + 1))) {
		*colon = '\0';
		text->modifiers = colon + 1;
	}
	return NULL;
}

static struct error *add_named(struct event_parser *parser, struct event_text *text)
{
	char *colon = strchr(text->name, ':');
	bool found;

	if (text_equal(text->name, "syscalls") && (text->terms || !*text->modifiers))
		return event_add_syscalls(parser, text);
	if (colon) {
		AUTO(error_free) struct error *error = event_add_tracepoints(parser, text);
		struct generic_event generic;

		/* After a known name, the colon starts modifiers, however wrong they are. */
		*colon = '\0';
		if (!error || !generic_event_find(text->name, &generic))
			return MOVE(error);
		text->modifiers = colon + 1;
	}
	TRY(event_add_counter(parser, text, &found));
	if (found)
		return NULL;
	if (!text->terms && *text->modifiers) {
		/* A tracepoint's name can look like modifiers, as in "probe:up". */
		AUTO_FREE char *name = xstrdup(text->whole);
		struct event_text whole = {.whole = name, .name = name, .modifiers = ""};
		AUTO(error_free) struct error *error = event_add_tracepoints(parser, &whole);

		if (!error) {
			text->modifiers = "";
			return NULL;
		}
	}
	return event_unknown(parser->host, text);
}

static struct error *modify_since(struct event_parser *parser, size_t first, const char *modifiers)
{
	for (size_t i = first; i < parser->out->count; i++)
		TRY(event_apply_modifiers(modifiers, &parser->out->items[i]));
	return NULL;
}

static struct error *add_event(struct event_parser *parser, const char *whole)
{
	AUTO_FREE char *copy = xstrdup(whole);
	struct event_text text = {.whole = whole, .modifiers = ""};
	size_t first = parser->out->count;

	if (event_is_probe(whole)) {
		TRY(event_add_probe(parser, whole));
	} else if (text_after(whole, "mem:")) {
		TRY(event_add_breakpoint(parser, whole, &text.modifiers));
	} else {
		TRY(split_event(copy, &text));
		TRY(add_named(parser, &text));
	}
	if (parser->out->count > EVENTS_MAX)
		return event_error("A session takes at most %d events.", EVENTS_MAX);
	return modify_since(parser, first, text.modifiers);
}

/* If a filter follows, gives it to the events from `first` on. */
static struct error *read_filter(struct event_parser *parser, const char **at, size_t first,
				 bool in_group)
{
	const char *start = filter_at(*at);
	struct event_specs *events = parser->out;

	if (!start)
		return NULL;

	bool addresses = first < events->count && events->items[first].kind == EVENT_AUX;
	size_t length = filter_length(start, in_group, addresses);
	AUTO_FREE char *copy = xstrndup(start, length);
	const char *filter = text_trim(copy);

	*at = start + length;
	if (!*filter)
		return event_error("No filter follows 'if'.");
	for (size_t i = first; i < events->count; i++) {
		struct event_spec *event = &events->items[i];

		if (event->kind == EVENT_COUNTER || event->kind == EVENT_BREAKPOINT)
			return error_hint(event_error("'%s' takes no filter.", event->name),
					  "Tracepoints, probes, Intel PT and CoreSight do.");
		if (event->filter)
			return event_error("'%s' has two filters.", event->name);
		event->filter = xstrdup(filter);
	}
	return NULL;
}

static struct error *read_event(struct event_parser *parser, const char **at, bool in_group)
{
	*at += strspn(*at, BLANKS);

	size_t first = parser->out->count, length = event_length(*at, in_group);
	AUTO_FREE char *whole = xstrndup(*at, length);

	if (!length)
		return event_error("An event's name is missing.");
	if (*whole == '{')
		return event_error("A group can't hold a group.");
	TRY(error_context(add_event(parser, whole), "Event '%s'", whole));
	*at += length;
	return read_filter(parser, at, first, in_group);
}

/* The kernel wants every member on the leader's CPUs, and lets only the leader be pinned. */
static void join_group(struct event_specs *events, size_t first)
{
	struct event_spec *leader = &events->items[first];

	for (size_t i = first + 1; i < events->count; i++) {
		struct event_spec *member = &events->items[i];

		member->follows_leader = true;
		if (member->attr.pinned)
			leader->attr.pinned = 1;
		if (member->attr.exclusive)
			leader->attr.exclusive = 1;
		member->attr.pinned = member->attr.exclusive = 0;
		if (!cpu_set_count(&leader->cpus))
			leader->cpus = member->cpus;
	}
	for (size_t i = first + 1; i < events->count; i++)
		events->items[i].cpus = leader->cpus;
}

/* *at is at the opening brace. */
static struct error *read_group_once(struct event_parser *parser, const char **at)
{
	size_t first = parser->out->count;

	do {
		++*at;
		TRY(read_event(parser, at, true));
		*at += strspn(*at, BLANKS);
	} while (**at == ',');
	if (**at != '}')
		return event_error("A group lacks its closing '}'.");
	if (*++*at == ':') {
		AUTO_FREE char *modifiers = xstrndup(*at + 1, strcspn(*at + 1, "," BLANKS));

		TRY(modify_since(parser, first, modifiers));
		*at += 1 + strlen(modifiers);
	}
	if (first < parser->out->count)
		join_group(parser->out, first);
	return read_filter(parser, at, first, false);
}

/* A group can't span PMUs, so on a hybrid CPU it becomes one group for each kind of core. */
static struct error *read_group(struct event_parser *parser, const char **at)
{
	const char *start = *at;
	size_t first = parser->out->count;

	parser->cores_used = 0;
	TRY(read_group_once(parser, at));

	uint64_t used = parser->cores_used;

	if (__builtin_popcountll(used) < 2)
		return NULL;
	event_specs_truncate(parser->out, first);
	for (; used; used &= used - 1) {
		parser->only_core = &parser->cores.items[__builtin_ctzll(used)];
		*at = start;
		TRY(read_group_once(parser, at));
	}
	parser->only_core = NULL;
	return NULL;
}

static struct error *read_list(struct event_parser *parser, const char *at)
{
	for (;; at++) {
		at += strspn(at, BLANKS);
		TRY(*at == '{' ? read_group(parser, &at) : read_event(parser, &at, false));
		at += strspn(at, BLANKS);
		if (!*at)
			return NULL;
		if (*at != ',')
			return event_error("A comma is missing before '%s'.", at);
	}
}

struct error *event_parse(const struct host *host, const char *text, struct event_specs *out)
{
	struct event_parser parser = {.host = host, .out = out};
	size_t first = out->count;
	struct error *error = read_list(&parser, text);

	if (error)
		event_specs_truncate(out, first);
	pmus_clear(&parser.cores);
	return error;
}
