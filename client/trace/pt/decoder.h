/*
 * Decodes a piece of trace into steps. libipt's query decoder reads the packets, keeps the time
 * and works around the CPU's errata; the code is followed here, a cached block at a time.
 */
#pragma once

#include "client/trace/pt/site_cache.h"
#include "client/trace/pt/step.h"

struct decode_request {
	const struct trace_file *file;
	const struct piece *piece;
	int32_t cpu; /* -1 for a thread's buffer */
	enum step_detail detail;
};

/* Appends the steps, which depend on the request alone. Damage becomes a STEP_ERROR. */
void decode_piece(const struct decode_request *request, struct site_cache *cache,
		  struct steps *out);
/* No step of the piece is earlier. */
uint64_t piece_start_time(const struct trace_file *file, const struct piece *piece);
