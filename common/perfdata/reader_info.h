/*
 * What a perf.data file says about itself: its events and its feature sections. A pipe sends the
 * same as records, most of them before the first kernel record, so the struct fills as it is read.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/flat_map.h"
#include "common/perfdata/clock.h"
#include "common/perfdata/record.h"

struct perfdata_event {
	struct perf_event_attr attr; /* cut, or extended with zeros, to the size known here */
	size_t index;
	size_t time_word; /* where a sample has its time; the header is word 0, which means none */
	char *name;	  /* never NULL; made up from the attr when the file has none */
	bool name_is_own; /* the file gave the name */
};

struct perfdata_binary {
	struct build_id id;
	bool kernel; /* the kernel or one of its modules */
	char *path;
};

struct perfdata_pmu {
	uint32_t type;
	char *name;
};

struct perfdata_info {
	struct perfdata_header header; /* a pipe's has only `size`, and the features seen so far */
	bool pipe;		       /* laid out as a pipe, wherever it is read from */
	bool unfinished;	       /* its recorder is still at work, or was killed */
	uint64_t size;		       /* in bytes; 0 for a pipe */

	VECTOR(struct perfdata_event *) events;
	struct flat_map events_by_id;

	/* NULL, empty or 0 when the file does not say. */
	char *hostname, *os_release, *recorder_version, *arch, *cpu_description, *cpuid;
	struct strings command;
	uint32_t cpu_count;
	VECTOR(struct perfdata_binary) binaries;
	VECTOR(struct perfdata_pmu) pmus;
	uint64_t first_sample_time, last_sample_time;
	struct clock_pair clock; /* from CLOCK_DATA; `monotonic` only if that is the file's clock */
	struct time_conversion conversion;
	struct buffer tracing_data;	/* the tracepoint formats, as perf packs them */
	struct buffer notes;		/* see notes.h; empty unless tracerd wrote the file */
	struct perfdata_section totals; /* see totals.h; its size is 0 without any */

	uint32_t aux_type;	/* AUXTRACE_INTEL_PT and so on; 0 without AUXTRACE_INFO */
	struct buffer aux_info; /* the 64-bit words that follow the type */
};

void perfdata_info_clear(struct perfdata_info *info);

/* These return false for damaged input, and keep whatever preceded the damage. */
bool perfdata_info_add_event(struct perfdata_info *info, struct cursor attr, struct cursor ids);
bool perfdata_info_add_feature(struct perfdata_info *info, unsigned feature, struct cursor data);
/* Takes in a recorder's record that describes the file, and ignores any other. */
bool perfdata_info_add_record(struct perfdata_info *info, const struct perf_event_header *record);
/* Whether such a record may say what the file's header has not. */
bool perfdata_record_is_news(const struct perfdata_info *info,
			     const struct perf_event_header *record);

/* False for a feature that perfdata_info_add_feature would ignore. */
bool perfdata_feature_is_read(unsigned feature);
bool perfdata_info_has_feature(const struct perfdata_info *info, unsigned feature);
/* The event that wrote a kernel record. NULL for a sample with an id that no event has. */
const struct perfdata_event *perfdata_info_event_of(const struct perfdata_info *info,
						    const struct perf_event_header *record);
