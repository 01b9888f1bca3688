/* `syscalls` and `syscalls/SELECTION/`: the three events from which calls can be put together. */
#include "common/host/event_parser.h"
#include "common/syscalls/events.h"
#include "common/syscalls/selection.h"

static struct error *add_tracepoint(struct event_parser *parser, const char *name,
				    const char *filter)
{
	AUTO_FREE char *copy = xstrdup(name);

	TRY(event_add_tracepoints(
		parser, &(struct event_text){.whole = copy, .name = copy, .modifiers = ""}));

	struct event_spec *event = VECTOR_LAST(parser->out);

	event->filter = xstrdup(filter);
	event->attr.sample_period = 1;
	return NULL;
}

struct error *event_add_syscalls(struct event_parser *parser, const struct event_text *text)
{
	const char *selection = text->terms ?: "";

	if (*text->modifiers)
		return event_error("It takes no modifiers.");
	TRY(syscall_selection_check(selection));

	AUTO_FREE char *filter = *selection ? syscall_selection_filter(selection) : NULL;

	TRY(add_tracepoint(parser, SYSCALL_ENTER_EVENT, filter));

	struct event_spec *event = VECTOR_LAST(parser->out);

	/* The kernel's frames would be the same for every call. */
	event->attr.exclude_callchain_kernel = 1;
	if (*selection) {
		free(event->name);
		event->name = xasprintf(SYSCALL_ENTER_EVENT "/%s/", selection);
	}
	TRY(add_tracepoint(parser, SYSCALL_EXIT_EVENT, filter));
	VECTOR_LAST(parser->out)->stackless = true;
	event = event_parser_add(parser, EVENT_SYSCALL_MEMORY, SYSCALL_MEMORY_EVENT,
				 PERF_TYPE_SOFTWARE);
	event->attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	event->attr.sample_type = PERF_SAMPLE_RAW;
	event->attr.sample_period = 1;
	event->stackless = true;
	event->syscall_selection = xstrdup(selection);
	return NULL;
}
