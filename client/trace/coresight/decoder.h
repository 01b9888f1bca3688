/*
 * Decodes a piece of one trace unit's bytes into steps. libopencsd gives the ranges of
 * instructions that ran, and the walker follows them from block to block.
 */
#pragma once

#include "client/trace/walker.h"

void coresight_decode_piece(const struct decode_request *request, struct site_cache *cache,
			    struct steps *out);
/* Without timestamps that convert, this is when its fragment ended, which keeps them in order. */
uint64_t coresight_piece_start_time(const struct trace_file *file, const struct piece *piece);
