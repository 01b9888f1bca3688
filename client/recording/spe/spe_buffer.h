/* The Arm SPE records of one CPU or thread in one file, read a few at a time. */
#pragma once

#include "client/recording/summary.h"
#include "common/host/arm_spe_record.h"
#include "common/perfdata/reader.h"

/* The `due` of a record that no timestamp places. */
#define SPE_UNTIMED UINT64_MAX

struct spe_entry {
	struct spe_record record;
	uint64_t offset; /* in the life of the buffer */
	uint64_t time;	 /* as in the file's records, or 0 */
	uint64_t due;	 /* that, unless one after it is earlier, as after a damaged timestamp */
};

/* What the buffers of one file share. */
struct spe_input {
	const struct perfdata_reader *reader;
	const char *name;
	struct recording_summary *summary; /* which is told of damage */
};

/* Fill in the first group, and leave the rest as zeros. */
struct spe_buffer {
	const struct spe_input *input;
	int32_t cpu, tid; /* -1 for the one that it does not have */
	struct perfdata_aux_chunks chunks;

	size_t chunk;	 /* being read */
	uint64_t offset; /* in it */
	bool lost;	 /* what is there need not start a record */
	VECTOR(struct spe_entry) entries;
	size_t taken;
};

void spe_buffer_clear(struct spe_buffer *buffer);
/* NULL at the end. It stays the next one until `taken` grows. */
const struct spe_entry *spe_buffer_peek(struct spe_buffer *buffer);
