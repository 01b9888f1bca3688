/* What is known of a file before its first record. */
#pragma once

#include "common/perfdata/notes.h"
#include "common/perfdata/writer_features.h"

/* Borrowed only while the writer is being opened. */
struct writer_config {
	const struct writer_event *events;
	size_t event_count;
	const struct feature_set *features; /* of the machine; may be NULL */
	int compression;		    /* a zstd level; 0 is off */
	const char *session;
	struct strings labels;
	uint64_t sequence;
	bool snapshot;
	struct clock_pair start;
};
