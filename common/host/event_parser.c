#include "common/host/event_parser.h"

struct event_spec *event_parser_add(struct event_parser *parser, enum event_kind kind,
				    const char *name, uint32_t type)
{
	VECTOR_PUSH(parser->out,
		    (struct event_spec){
			    .kind = kind,
			    .name = xstrdup(name),
			    .attr = {.type = type, .size = sizeof(struct perf_event_attr)},
		    });
	return VECTOR_LAST(parser->out);
}
