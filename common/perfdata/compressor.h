/*
 * Packs a file's records into COMPRESSED records, as one zstd stream. Given a pool, it does so on
 * another thread while more records are added. The bytes are the same either way.
 */
#pragma once

#include "common/base/pool.h"
#include "common/perfdata/writer_config.h"

struct compressor;

/* What comes out. The caller empties it as it likes. */
struct packed_records {
	struct buffer bytes;
	uint64_t unpacked_size;
	const char *failure; /* static; NULL when all went well */
};

/* NULL when memory is short. */
struct compressor *compressor_new(const struct writer_config *config);
/* Takes NULL. */
void compressor_free(struct compressor *compressor);

/* Until the next flush. NULL goes back to the caller's thread, which must own the pool. */
void compressor_use_pool(struct compressor *compressor, struct pool *pool);
/* The record is at most OUTLINE_BLOCK_SIZE. Earlier records may come out. */
void compressor_add(struct compressor *compressor, const struct perf_event_header *record,
		    struct packed_records *out);
/* All that has been added comes out. */
void compressor_flush(struct compressor *compressor, struct packed_records *out);
