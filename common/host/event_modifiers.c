#include "common/host/event_parser.h"

#define PRECISE_MAX 3

bool event_text_is_modifiers(const char *text)
{
	return *text && !text[strspn(text, "ukhIGHpPDeSWb")];
}

/* The first mode that is named turns the others off; a group's modes add to its members'. */
static void include_mode(struct event_spec *event, char mode)
{
	struct perf_event_attr *attr = &event->attr;

	if (!event->modes_given)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	event->modes_given = true;
	if (mode == 'u')
		attr->exclude_user = 0;
	else if (mode == 'k')
		attr->exclude_kernel = 0;
	else
		attr->exclude_hv = 0;
}

static void include_side(struct perf_event_attr *attr, bool guest)
{
	bool other_named = guest ? attr->exclude_guest : attr->exclude_host;

	attr->exclude_host = guest && !other_named;
	attr->exclude_guest = !guest && !other_named;
}

static struct error *refuse(char modifier, const char *meaning, const char *hint)
{
	return error_hint(error_new(ERROR_UNSUPPORTED, "The modifier '%c' (%s) is not supported.",
				    modifier, meaning),
			  "%s", hint);
}

struct error *event_apply_modifiers(const char *modifiers, struct event_spec *event)
{
	struct perf_event_attr *attr = &event->attr;

	for (const char *at = modifiers; *at; at++)
		switch (*at) {
		case 'u':
		case 'k':
		case 'h':
			include_mode(event, *at);
			break;
		case 'G':
		case 'H':
			include_side(attr, *at == 'G');
			event->sides_given = true;
			break;
		case 'I':
			attr->exclude_idle = 1;
			break;
		case 'p':
			if (attr->precise_ip == PRECISE_MAX)
				return event_error("An event takes at most three 'p's.");
			attr->precise_ip++;
			break;
		case 'P':
			event->most_precise = true;
			attr->precise_ip = PRECISE_MAX;
			break;
		case 'D':
			attr->pinned = 1;
			break;
		case 'e':
			attr->exclusive = 1;
			break;
		case 'S':
			return refuse(*at, "counter values in samples",
				      "Without it, each event of a group takes its own samples.");
		case 'W':
			return refuse(*at, "a weak group", "List the events without braces.");
		case 'b':
			return refuse(*at, "counting with BPF", "Leave it out.");
		default:
			return error_hint(event_error("'%s' is not a set of modifiers.", modifiers),
					  "They are u, k, h, G, H, I, p, P, D and e.");
		}
	return NULL;
}
