/* What must be said about a recording that has been read, beside any view of it. */
#pragma once

#include "client/recording/file.h"

/* Adds to the summary's warnings. `sampled`: it was read sample by sample. */
void closing_notes_add(struct file_context *context, const struct source_files *sources,
		       bool sampled);
/* Only those on one event that had to share a counter. */
void closing_notes_add_turns(struct recording_summary *summary, const struct recorded_event *event);
