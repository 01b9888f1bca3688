/*
 * Decodes a piece of Intel PT into steps. libipt's query decoder reads the packets, keeps the time
 * and works around the CPU's errata; the code is followed here, a cached block at a time.
 */
#pragma once

#include "client/trace/walker.h"

void pt_decode_piece(const struct decode_request *request, struct site_cache *cache,
		     struct steps *out);
uint64_t pt_piece_start_time(const struct trace_file *file, const struct piece *piece);
