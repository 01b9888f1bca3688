/* The feature sections of a perf.data file, as bytes. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/build_id.h"
#include "common/perfdata/clock.h"
#include "common/perfdata/format.h"

/* An event as a file describes it. Its one id is its index plus 1. */
struct writer_event {
	struct perf_event_attr attr;
	const char *name;
	bool follows_leader;	  /* in the group of the nearest earlier event that does not */
	const char *trace_system; /* a tracepoint's, with the contents of its format file */
	const char *trace_format;
};

/* A section that is empty is left out. All zeros has none. */
struct feature_set {
	struct buffer sections[FEATURE_PMU_CAPS + 1];
};

void feature_set_clear(struct feature_set *set);

void feature_add_text(struct buffer *section, const char *text);
/* perf refuses an attr that is larger than its own, so a file gets the smallest that fits all. */
uint32_t feature_attr_size(const struct writer_event *events, size_t count);
void feature_add_attr(struct buffer *out, const struct perf_event_attr *attr, uint32_t size);

/* EVENT_DESC, GROUP_DESC and TRACING_DATA. */
void features_describe_events(struct feature_set *set, const struct writer_event *events,
			      size_t count);
/* CLOCKID and CLOCK_DATA. */
void features_describe_clock(struct feature_set *set, const struct perf_event_attr *attr,
			     const struct clock_pair *pair);
void feature_add_build_id(struct buffer *section, const struct build_id *id, const char *path,
			  uint16_t cpu_mode);
