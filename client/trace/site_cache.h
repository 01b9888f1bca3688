/*
 * Finds the block at an address, in a process, at a time. Each decoding thread has its own cache,
 * so the hot path takes no lock, and mostly follows a link from the block before.
 */
#pragma once

#include "client/symbols/symbols.h"
#include "client/trace/block.h"
#include "client/trace/trace_file.h"

/* A block at an address. The next lookup may reuse it for another. */
struct site {
	uint64_t address;
	uint64_t view; /* the file, the address space and the instruction set; never 0 */
	struct period period;
	const struct block *block;
	struct site *next[2]; /* guesses: at its end, or where a return went; and at its target */
	bool probe_slot;      /* where the kernel steps over the instruction under a uprobe */
};

/* From where the code is seen. */
struct viewpoint {
	const struct trace_file *file;
	const struct traced_task *task;
	uint64_t time;	   /* TIME_LATEST for a trace without timestamps */
	uint8_t isa;	   /* enum instruction_set */
	uint64_t views[2]; /* for user and kernel addresses; viewpoint_update sets them */
};

struct site_cache;

struct site_cache *site_cache_new(struct block_store *blocks, struct symbols *symbols);
void site_cache_free(struct site_cache *cache);
struct site *site_cache_find(struct site_cache *cache, const struct viewpoint *viewpoint,
			     uint64_t address);

/* After any change but that of the time. */
void viewpoint_update(struct viewpoint *viewpoint);

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

static inline bool site_matches(const struct site *site, const struct viewpoint *viewpoint,
				uint64_t address)
{
	return site->address == address &&
	       site->view == viewpoint->views[is_kernel_address(address)] &&
	       period_contains(&site->period, viewpoint->time);
}
