/*
 * What perf.data has no place for. A part of the notes is a 32-bit version, a 32-bit length and
 * that many bytes of JSON, and adds to the parts before it. Fields may be added within a version.
 *
 * Version 1 is a single part. A closed file has version 2: two parts, of which the second lists
 * the binaries, so that a reader of many files can leave that long list unparsed.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/build_id.h"
#include "common/base/error.h"
#include "common/perfdata/clock.h"
#include "common/perfdata/trigger_note.h"

#define NOTES_VERSION 2
#define NOTES_WORD_SIZE 72
#define NOTES_LABELS_MAX 32

/*
 * Nothing was recorded between two wall-clock times. Without an end, it lasts for the rest of the
 * file, unless a later note with the same start gives one.
 */
struct gap_note {
	char cause[NOTES_WORD_SIZE]; /* "pause", "restart", "disk" */
	uint64_t start, end;
};

/* How long a hardware event had a counter: nanoseconds, summed over its threads or CPUs. */
struct counter_note {
	uint64_t event; /* its id */
	uint64_t enabled, running;
	uint64_t unscaled; /* the part of `enabled` that no sample's period makes up for */
};

/* All zeros is empty. */
struct notes {
	char session[NOTES_WORD_SIZE];
	uint64_t sequence;
	bool snapshot;		      /* of a memory ring, so it may overlap the file before it */
	char reason[NOTES_WORD_SIZE]; /* why it was closed: "size", "recovered", ... */
	uint64_t start, end;	      /* wall clock */
	uint64_t samples, lost, lost_sideband, truncated;
	uint64_t aux_bytes, aux_lost; /* aux_lost counts places, since their size is unknown */
	struct strings labels;	      /* the session's, each KEY=VALUE */
	struct trigger_note trigger;
	VECTOR(struct gap_note) gaps;
	VECTOR(struct counter_note) counters;
	VECTOR(struct clock_pair) clocks; /* oldest first */
	VECTOR(struct build_id) binaries; /* all that it needs from the store, JIT files included */
	struct build_id kernel_text;	  /* the one among them that holds kcore; size 0 for none */
};

void notes_clear(struct notes *notes);

/* Appends a closed file's section. */
void notes_encode(const struct notes *notes, struct buffer *out);
/* Appends a section of version 1, for an open file, which any release can then repair. */
void notes_encode_addition(const struct notes *notes, struct buffer *out);
/*
 * Reads a section into `notes`, which starts empty or holds earlier notes of the same file: lists
 * are added to, and what the section leaves out stays.
 */
struct error *notes_decode(const void *data, size_t size, struct notes *notes) MUST_USE;
/* The same, but the list of binaries may be left out. */
struct error *notes_decode_briefly(const void *data, size_t size, struct notes *notes) MUST_USE;
/* The notes of a finished file. It is an error for it to have none. */
struct error *notes_read(int fd, struct notes *ret) MUST_USE;

bool notes_list_binary(const struct notes *notes, const struct build_id *id);
/* The wall-clock time of a record's time, by the last pair before it. 0 when there is none. */
uint64_t notes_wall_time(const struct notes *notes, uint64_t time);
