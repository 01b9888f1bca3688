/*
 * Turns a file's Arm SPE data into sample records, each in its place among the file's own records.
 * So a sample meets the task table as it was at that time, and is read like any other.
 */
#pragma once

#include "client/recording/spe/spe_buffer.h"
#include "common/tasks/task_table.h"

struct spe_samples;

struct spe_sample {
	struct perfdata_record record;
	struct operation operation;
};

/* The event that the file's SPE data is from, or NULL. */
const struct perfdata_event *spe_event_of(const struct perfdata_info *info);

/* NULL for a file without such an event. What the arguments point to outlives the result. */
struct spe_samples *spe_samples_new(struct spe_input input, const struct task_table *tasks);
void spe_samples_free(struct spe_samples *samples);

/* The next sample, if it comes before the file's `next` record, which is NULL at the end. */
const struct spe_sample *spe_samples_peek(struct spe_samples *samples,
					  const struct perfdata_record *next);
/* Moves past that sample, or past the file's record. Either stays valid until the next peek. */
void spe_samples_pass(struct spe_samples *samples, const struct perfdata_record *record);
