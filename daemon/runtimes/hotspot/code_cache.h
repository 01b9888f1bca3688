/* The blobs of a VM's generated code, by address. A blob that holds a method is an nmethod. */
#pragma once

#include "daemon/runtimes/hotspot/reuse.h"
#include "daemon/runtimes/hotspot/scopes.h"

#define CODE_HEAPS_MAX 8
#define BLOB_NAME_SIZE 48

struct blob {
	struct tenancy tenancy;
	uint64_t header;
	uint64_t start, end;	   /* of its code */
	uint32_t frame_size;	   /* bytes, with the return address; 0 if it has no fixed frame */
	uint8_t *code;		   /* a copy, made when it is first needed */
	char name[BLOB_NAME_SIZE]; /* a stub's; empty for an nmethod */

	/* The rest is an nmethod's. */
	uint64_t method;
	uint32_t compile_id;
	int32_t original_pc; /* where a deoptimised frame keeps it, from the stack pointer */
	uint64_t verified_entry, osr_entry, frame_complete;
	uint64_t stubs;		    /* they follow the method's own code */
	uint64_t deopt_handlers[2]; /* a deoptimised frame returns to one of these */
	struct scope_table scopes;
};

struct code_heap {
	uint64_t start, end, segment_map;
	uint32_t segment_shift;
};

/* All zeros is empty. */
struct code_cache {
	struct code_heap heaps[CODE_HEAPS_MAX];
	size_t heap_count;
	VECTOR(struct blob *) blobs; /* by address; they don't overlap */
	size_t bytes;
};

/* Finds the heaps. False if the VM has none yet. */
bool code_cache_open(struct code_cache *cache, const struct reuse_watch *watch);
/* Drops the blobs, and keeps the heaps. */
void code_cache_forget(struct code_cache *cache);
bool code_cache_contains(const struct code_cache *cache, uint64_t address);

/*
 * The blob whose code was at the address at `time`, or NULL if that is uncertain. It is valid
 * until the next search.
 */
struct blob *code_cache_find(struct code_cache *cache, struct reuse_watch *watch, uint64_t address,
			     uint64_t time);
/* Offsets in it count from the blob's `start`. It is empty if it can't be read. */
struct machine_code code_cache_instructions(struct code_cache *cache, struct process_memory *memory,
					    struct blob *blob);

static inline bool blob_is_nmethod(const struct blob *blob)
{
	return !blob->name[0];
}

static inline bool blob_is_deopt_handler(const struct blob *blob, uint64_t address)
{
	return address == blob->deopt_handlers[0] || address == blob->deopt_handlers[1];
}
