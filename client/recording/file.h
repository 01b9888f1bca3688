/*
 * One file of a recording, with its own task table. Decoders of AUX data use this directly:
 * perfdata_reader_list_aux gives the trace, and recording_file_next everything around it.
 */
#pragma once

#include "client/recording/recording.h"

struct recording_file {
	size_t index;
	const char *name; /* for messages */
	struct perfdata_reader *reader;
	const struct perfdata_info *info;
	struct task_table *tasks;	    /* its modules last as long as the recording */
	const char *kcore_directory;	    /* perf's kcore_dir, or NULL */
	const struct trigger_note *trigger; /* NULL when none closed this file */
	struct clock_pair clock; /* `wall` or `monotonic` is 0 when the file does not know it */
	uint64_t since, until;	 /* the selected times, inclusive, as in records */
	uint64_t range_since;	 /* `since`, with what an earlier snapshot has too */
	bool filtered;		 /* the user asked for less than all of it */
	bool follows_break;	 /* it is known not to go on where the file before it ended */
};

/* Between these two, a bar follows the bytes that are read from the files. */
void recording_begin_progress(struct recording *recording);
void recording_end_progress(struct recording *recording);

/* The files that overlap the time range, oldest first. */
size_t recording_file_count(const struct recording *recording);
/* Each file can be opened once. */
struct error *recording_file_open(struct recording *recording, size_t index,
				  struct recording_file **ret) MUST_USE;
/* Adds the file's losses and damage to the recording's, as far as it was read. */
void recording_file_close(struct recording_file *file);
DEFINE_CLEANUP(struct recording_file, recording_file_close)

/* The next kernel record by time, which has no effect yet. NULL at the end. */
const struct perfdata_record *recording_file_peek(struct recording_file *file);
/*
 * Takes that record, unfiltered: it is now in the task table and in the summary's losses. It stays
 * valid until the next peek or next. Use record_parse_origin or sample_parse (which gives an AUX
 * sample's trace) with its event's attr.
 */
const struct perfdata_record *recording_file_next(struct recording_file *file);

/* In place of those two: every record as it is stored. It leaves the task table empty. */
const struct perfdata_record *recording_file_next_stored(struct recording_file *file);

/* What one of the file's events is in the whole recording. */
const struct recorded_event *recording_file_event(struct recording_file *file,
						  const struct perfdata_event *event);

static inline bool recording_file_takes_time(const struct recording_file *file, uint64_t time)
{
	return time >= file->since && time <= file->until;
}

/* 0 when unknown. */
static inline uint64_t recording_file_wall(const struct recording_file *file, uint64_t time)
{
	return file->clock.wall ? file->clock.wall + (time - file->clock.time) : 0;
}
