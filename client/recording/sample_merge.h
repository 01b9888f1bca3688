/* All files' samples that pass the filters, by time. A file is open only while its own are due. */
#pragma once

#include "client/recording/sample_loader.h"

struct sample_merge;

struct sample_merge *sample_merge_new(struct file_context *context, struct sample_filter filter);
void sample_merge_free(struct sample_merge *merge);

/* Counts the sample in the summary. *ret is NULL at the end. */
struct error *sample_merge_next(struct sample_merge *merge, const struct recorded_sample **ret)
	MUST_USE;
