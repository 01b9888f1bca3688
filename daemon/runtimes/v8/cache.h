/* What has been read from the heaps of a session's processes. Its entries point to each other. */
#pragma once

#include "common/base/flat_map.h"
#include "daemon/runtimes/v8/positions.h"

struct v8_script {
	uint64_t address;
	int32_t id;
	int32_t line_offset;
	uint32_t list_index; /* where the isolate's list of scripts last had it */
	char *name;
	VECTOR(int32_t) line_starts; /* of each line but the first, as far as it has been scanned */
	uint32_t scanned;	     /* characters */
	bool complete;		     /* there is no more to scan */
};

struct v8_function {
	struct v8_identity identity;
	uint64_t shared;
	struct v8_script *script;
	char *name; /* empty if it has none */
	int32_t start;
	v8_positions positions; /* by the bytecode's offsets */
	bool has_trampoline;	/* it has its own copy of the interpreter's entry, for profilers */
};

/* A call that the optimiser has replaced by the callee's body. */
struct v8_inlining {
	struct v8_function *callee; /* NULL: unknown */
	struct v8_position call;
};

typedef VECTOR(struct v8_inlining) v8_inlinings;

struct v8_code {
	uint64_t object, start;
	uint64_t read_at;	      /* CLOCK_MONOTONIC */
	struct buffer instructions;   /* and 8 bytes more, for a return address at their end */
	struct v8_function *function; /* NULL for a regular expression or a stub */
	v8_positions positions;
	v8_inlinings inlinings; /* a caller comes before its callees */
	int32_t exits; /* where the ways back to the interpreter begin, which have no positions */
};

/* All zeros is empty. */
struct v8_cache {
	struct flat_map scripts, functions;
	struct flat_map script_lists; /* by isolate: the address of the root that holds its list */
	struct flat_map shared_by_bytecode;
	struct flat_map code_by_address; /* has each aligned piece of the instructions */
	VECTOR(struct v8_code *) codes;
	size_t bytes; /* of what the entries point to */
};

static inline size_t v8_code_size(const struct v8_code *code)
{
	return code->instructions.size - sizeof(uint64_t);
}

void v8_code_free(struct v8_code *code);
void v8_cache_clear(struct v8_cache *cache);
/* Empties a cache that has grown too large. No entry may be in use. */
void v8_cache_trim(struct v8_cache *cache);

/* For a key in the cache's maps. It is never 0. */
static inline uint64_t v8_key(uint64_t key, uint64_t more)
{
	return hash_u64(hash_u64(key) + more) | 1;
}
