/*
 * Writes Chrome's trace-event JSON, which Perfetto opens, with one track a thread. It streams:
 * spans may come in any order. Times are nanoseconds, as in records.
 */
#pragma once

#include "client/symbols/location.h"
#include "common/base/json.h"

#include <stdio.h>

struct timeline;

/* Spans shorter than `min_duration` are left out. */
struct timeline *timeline_begin(FILE *out, uint64_t min_duration);
/* Closes the JSON and frees the timeline. */
void timeline_end(struct timeline *timeline);

/* Names a track. Cheap to repeat; the last name wins. */
void timeline_thread(struct timeline *timeline, int32_t pid, int32_t tid, const char *name);
/* One call. The spans of a thread must nest. */
void timeline_span(struct timeline *timeline, int32_t pid, int32_t tid,
		   const struct function *function, uint64_t start, uint64_t end);
/* An instant, such as a trigger or a decode error. A tid of -1 marks every track. */
void timeline_mark(struct timeline *timeline, int32_t pid, int32_t tid, uint64_t time,
		   const char *category, const char *text);
/* The same for a sample, with an object that viewers show when it is selected. */
void timeline_sample(struct timeline *timeline, int32_t pid, int32_t tid, uint64_t time,
		     const char *event, struct json_object *details);
/* A figure for the trace as a whole, such as how much was lost. `name` needs no escaping. */
void timeline_count(struct timeline *timeline, const char *name, uint64_t value);
