/* The samples of all files that pass the filters. A file is open only while its samples are due. */
#pragma once

#include "client/recording/sample.h"

enum sample_order {
	SAMPLES_BY_TIME,
	SAMPLES_BY_FILE, /* one file after another, so only one is open however they overlap */
};

/* A further test, for the samples that the reading options let through. */
struct sample_filter {
	bool (*takes)(void *context, const struct recorded_sample *sample); /* may be NULL */
	void *context;
};

struct sample_merge;

struct sample_merge *sample_merge_new(struct file_context *context, enum sample_order order,
				      struct sample_filter filter);
void sample_merge_free(struct sample_merge *merge);

/* Counts the sample in the summary. *ret is NULL at the end. */
struct error *sample_merge_next(struct sample_merge *merge, const struct recorded_sample **ret)
	MUST_USE;
