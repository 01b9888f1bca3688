/*
 * From a SAMPLE record to the samples that pass the filters. One record can give several: one for
 * each counter of its group, or for each of its branches. It keeps the summary's counts.
 */
#pragma once

#include "client/recording/sample.h"

/* A further test, for the samples that the reading options let through. */
struct sample_filter {
	bool (*takes)(void *context, const struct recorded_sample *sample); /* may be NULL */
	void *context;
};

/* All zeros but for `filter` is ready. */
struct sample_loader {
	struct sample_filter filter;
	struct recorded_sample sample;
	char unnamed[TASK_NAME_SIZE];

	/* What the record has still to give. */
	bool itself;
	struct cursor members, branches;
	uint64_t read_format;
};

/* The record must last until sample_loader_next gives NULL. */
void sample_loader_begin(struct sample_loader *loader, struct recording_file *file,
			 const struct perfdata_record *record);
const struct recorded_sample *sample_loader_next(struct sample_loader *loader);

/* The steps of that, for a sample that stands for several and is given a tally between them. */

/* Makes the record the loader's sample. False if it is malformed. */
bool sample_loader_parse(struct sample_loader *loader, struct recording_file *file,
			 const struct perfdata_record *record);
/* Gives the loader's sample this event and this thread. */
void sample_loader_identify(struct sample_loader *loader, const struct perfdata_event *event,
			    struct thread *thread);
/* Also cuts a wait down to the range. */
bool sample_clip_to_range(struct recorded_sample *sample);
/* By the reading options. */
bool sample_is_selected(const struct recorded_sample *sample);
void sample_count_truncation(const struct recorded_sample *sample);
/* Counts the loader's sample in the summary, as passed or not, and says which. */
bool sample_loader_admit(struct sample_loader *loader, bool in_range);
