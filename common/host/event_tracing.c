/* Events that fire at a place rather than on a count: tracepoints and breakpoints. */
#include "common/base/text.h"
#include "common/host/event_parser.h"
#include "common/host/tracepoints.h"

#include <linux/hw_breakpoint.h>

static struct error *add_tracepoint(struct event_parser *parser, const char *tracefs,
				    const char *name, const struct event_text *text)
{
	const char *colon = strchr(name, ':');
	AUTO_FREE char *system = xstrndup(name, (size_t)(colon - name));
	AUTO_FREE char *path = xasprintf("%s/events/%s/%s/format", tracefs, system, colon + 1);
	AUTO_FREE char *shown = xasprintf("%s%s", name, text->whole + strlen(text->name));
	AUTO_CLEAR(buffer_clear) struct buffer format = {0};
	uint64_t id;

	TRY(tracepoint_read_format(path, &format, &id));

	struct event_spec *event =
		event_parser_add(parser, EVENT_TRACEPOINT, shown, PERF_TYPE_TRACEPOINT);

	event->attr.config = id;
	event->trace_system = MOVE(system);
	event->trace_format = buffer_take(&format);
	return event_apply_terms(NULL, text->terms, event);
}

struct error *event_add_tracepoints(struct event_parser *parser, const struct event_text *text)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	AUTO_FREE char *system = xstrndup(text->name, strcspn(text->name, ":"));
	AUTO_FREE char *tracefs = NULL;

	TRY(host_tracefs(parser->host, &tracefs));
	tracepoints_match(parser->host, tracefs, system, text->name + strlen(system) + 1, &names);
	VECTOR_EACH(name, &names)
		TRY(add_tracepoint(parser, tracefs, *name, text));
	if (names.count)
		return NULL;

	AUTO_FREE char *nearest = tracepoint_nearest(parser->host, text->name);
	struct error *error = event_error("No tracepoint has that name.");

	return nearest ? error_hint(error, "Did you mean '%s'?", nearest)
		       : error_hint(error, "'tracectl events' lists them.");
}

static struct error *parse_access(const char *text, size_t length, uint32_t *ret)
{
	*ret = length ? 0 : HW_BREAKPOINT_RW;
	for (size_t i = 0; i < length; i++)
		*ret |= text[i] == 'r'	 ? HW_BREAKPOINT_R
			: text[i] == 'w' ? HW_BREAKPOINT_W
					 : HW_BREAKPOINT_X;
	if ((*ret & HW_BREAKPOINT_X) && (*ret & HW_BREAKPOINT_RW))
		return event_error("A breakpoint watches either data (r, w) or code (x).");
	return NULL;
}

/* mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS] */
struct error *event_add_breakpoint(struct event_parser *parser, const char *text,
				   const char **modifiers)
{
	const char *place = text + strlen("mem:"), *rest = place + strcspn(place, ":");
	AUTO_FREE char *address_text = xstrndup(place, (size_t)(rest - place));
	char *slash = strchr(address_text, '/');
	size_t access_length = *rest ? strspn(rest + 1, "rwx") : 0;
	uint64_t address, length = 0;
	uint32_t access;

	if (slash)
		*slash = '\0';
	if (!text_to_u64(address_text, &address))
		return error_hint(event_error("'%s' is not an address.", address_text),
				  "Write mem:ADDRESS[/LENGTH][:r|w|rw|x], as in mem:0x404028/8:w.");
	if (slash &&
	    (!text_to_u64(slash + 1, &length) || length > 8 || __builtin_popcountll(length) != 1))
		return event_error("A breakpoint's length is 1, 2, 4 or 8, not '%s'.", slash + 1);
	TRY(parse_access(rest + !!*rest, access_length, &access));
	rest += access_length ? access_length + 1 : 0;
	*modifiers = rest + (*rest == ':');

	struct event_spec *event =
		event_parser_add(parser, EVENT_BREAKPOINT, text, PERF_TYPE_BREAKPOINT);

	event->attr.bp_type = access;
	event->attr.bp_addr = address;
	event->attr.bp_len = length ?: access == HW_BREAKPOINT_X ? sizeof(long) : 4;
	return NULL;
}
