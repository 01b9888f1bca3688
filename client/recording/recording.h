/*
 * One or more perf.data files, read as one. There are two ways through it, and a recording takes
 * one of them, once: sample by sample (recording_next), or a file at a time (file.h).
 */
#pragma once

#include "client/recording/sample_merge.h"

struct recording;

/* Takes the sources' contents, also on failure. The options and the tables outlive the recording.
 */
struct error *recording_open(const struct reading_options *options, struct code_tables *code,
			     struct source_files *sources, struct recording **ret) MUST_USE;
void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording, recording_free)

/* Before the first sample. Without it, all pass. */
void recording_set_filter(struct recording *recording, struct sample_filter filter);
/* The next sample by time that passes the filters. *ret is NULL at the end. */
struct error *recording_next(struct recording *recording, const struct recorded_sample **ret)
	MUST_USE;
/* For another reader of its samples, in place of that. It begins the progress, and gives the
 * filter. */
struct file_context *recording_begin_sampling(struct recording *recording,
					      struct sample_filter *ret);

/* The files that overlap the time range, oldest first. */
size_t recording_file_count(const struct recording *recording);
/* From the first time in range that they say they cover to the last; 0 when none of them says. */
uint64_t recording_planned_length(const struct recording *recording);
struct error *recording_open_file(struct recording *recording, size_t index,
				  struct recording_file **ret) MUST_USE;
/* Between these two, a bar follows the bytes that are read. recording_next calls them itself. */
void recording_begin_progress(struct recording *recording);
void recording_end_progress(struct recording *recording);
/* For a view that writes to the terminal as it reads. */
void recording_hide_progress(struct recording *recording);

/*
 * Call it when all has been read. It completes the summary, whose warnings then tell of damage and
 * loss, and say why the result is empty if it is.
 */
void recording_finish(struct recording *recording);

/* Known as soon as it is open: that of the first trace of branches; else another type, or 0. */
uint32_t recording_aux_type(const struct recording *recording);
struct recording_summary *recording_summary(struct recording *recording);
const struct source_files *recording_sources(const struct recording *recording);
const struct reading_options *recording_options(const struct recording *recording);
struct symbols *recording_symbols(const struct recording *recording);
