/* What the files behind event_parse share. Each adds the events of one family. */
#pragma once

#include "common/host/event_spec.h"
#include "common/host/pmu.h"

struct event_parser {
	const struct host *host;
	struct event_specs *out;

	struct pmus cores; /* loaded on first use */
	bool cores_loaded;
	uint64_t cores_used;	     /* on a hybrid CPU, a bit for each one that has an event */
	const struct pmu *only_core; /* if set, events of the other cores are dropped */
};

/* One event's text, taken apart: NAME:MODIFIERS or NAME/TERMS/MODIFIERS. */
struct event_text {
	const char *whole;
	char *name;
	const char *terms; /* NULL without slashes */
	const char *modifiers;
};

#define event_error(...) error_new(ERROR_INVALID_OPTION, __VA_ARGS__)

/* The result is valid until the next one is added. */
struct event_spec *event_parser_add(struct event_parser *parser, enum event_kind kind,
				    const char *name, uint32_t type);

/* Sets *found, and fails only for a name that it knows. */
struct error *event_add_counter(struct event_parser *parser, const struct event_text *text,
				bool *found) MUST_USE;
/* What to say of a name that no family knows. */
struct error *event_unknown(const struct host *host, const struct event_text *text) ERROR_RESULT;
struct error *event_add_tracepoints(struct event_parser *parser, const struct event_text *text)
	MUST_USE;
struct error *event_add_syscalls(struct event_parser *parser, const struct event_text *text)
	MUST_USE;
/* These two take the event's text apart themselves. The first points *modifiers into it. */
struct error *event_add_breakpoint(struct event_parser *parser, const char *text,
				   const char **modifiers) MUST_USE;
struct error *event_add_probe(struct event_parser *parser, const char *text) MUST_USE;
bool event_is_probe(const char *text);

/* `pmu` may be NULL, and so may `terms`. */
struct error *event_apply_terms(const struct pmu *pmu, const char *terms, struct event_spec *event)
	MUST_USE;
struct error *event_apply_modifiers(const char *modifiers, struct event_spec *event) MUST_USE;
bool event_text_is_modifiers(const char *text);
