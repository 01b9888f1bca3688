/* Which files of the sources are read, which times of each, and in what order. */
#pragma once

#include "client/recording/planned_file.h"

/* All zeros is empty. */
static inline bool aux_type_has_flow(uint32_t aux_type)
{
	return aux_type == AUXTRACE_INTEL_PT || aux_type == AUXTRACE_CORESIGHT;
}

struct reading_plan {
	VECTOR(struct planned_file) files; /* those that overlap their range, oldest first */
	bool knows_wall_clock;		   /* all of them do */
	bool has_stream;		   /* some source can be read only once */
	uint32_t aux_type;	       /* of the first trace of branches; else another type, or 0 */
	struct time_range passed_over; /* spans the files that were looked at and lie outside */
};

/* Reads headers alone. It adds the events, the gaps and the steps of the clock to the summary. */
struct error *plan_make(const struct source_files *sources, const struct reading_options *options,
			struct recording_summary *summary, struct reading_plan *ret) MUST_USE;
void plan_clear(struct reading_plan *plan);

/* A record's time on the clock that all files share: the steady one, if they know it. */
static inline uint64_t plan_time(const struct reading_plan *plan, const struct planned_file *file,
				 uint64_t time)
{
	return plan->knows_wall_clock ? file_clock_steady(&file->clock, time) : time;
}

/* 0 when the file does not say when it starts. */
static inline uint64_t plan_start(const struct reading_plan *plan, const struct planned_file *file)
{
	return file->span.from ? plan_time(plan, file, file->span.from) : 0;
}
