/*
 * Times the calls of one function from probes on its entry and on each way out. The stack pointer
 * is the same at all of them, so it tells a thread's nested calls apart, and shows which calls an
 * exception or a longjmp has abandoned.
 */
#pragma once

#include "common/base/flat_map.h"

#include <stdbool.h>

/* All zeros is empty. */
struct call_timer {
	struct flat_map threads; /* by tid: the calls under way */
};

/* Forgets every call, as it must when probes were missed. */
void call_timer_clear(struct call_timer *timer);

void call_timer_enter(struct call_timer *timer, int32_t tid, uint64_t stack_pointer, uint64_t time);
/* When the call under way at this stack pointer began, or 0 if that was not seen. */
uint64_t call_timer_started(const struct call_timer *timer, int32_t tid, uint64_t stack_pointer);
void call_timer_leave(struct call_timer *timer, int32_t tid, uint64_t stack_pointer);

/* For two marks in the code, which share no stack pointer: an end belongs to the latest start. */
void call_timer_open_span(struct call_timer *timer, int32_t tid, uint64_t time);
/* When it began, or 0 if that was not seen. */
uint64_t call_timer_close_span(struct call_timer *timer, int32_t tid);
