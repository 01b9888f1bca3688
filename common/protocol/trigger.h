/* The syntax of triggers. */
#pragma once

#include "common/base/error.h"

enum trigger_kind {
	TRIGGER_FUNCTION,
	TRIGGER_SLOW,
	TRIGGER_EVENT,
	TRIGGER_CRASH,
	TRIGGER_EXIT,
	TRIGGER_PRESSURE,
};

struct trigger_spec {
	enum trigger_kind kind;
	char *path;	      /* function and slow; NULL when the target's own code is meant */
	char *symbol;	      /* function and slow */
	char *usdt_pair;      /* slow, in place of those two: its start and end, as events */
	uint64_t threshold;   /* slow: the call's time; pressure: stall time in one second */
	char *event;	      /* event, with its filter */
	const char *resource; /* pressure: "cpu", "memory" or "io" */
};

/* The caller clears `ret` after a failure too. */
struct error *trigger_parse(const char *text, struct trigger_spec *ret) MUST_USE;
void trigger_spec_clear(struct trigger_spec *spec);
