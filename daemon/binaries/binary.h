/* The inside of the catalog. Only the files of this directory include it. */
#pragma once

#include "common/unwind/rule_cache.h"
#include "daemon/binaries/catalog.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <uthash.h>

#define NEIGHBOUR_SLOTS 256

enum binary_kind {
	BINARY_FILE,
	BINARY_VDSO,
	BINARY_JIT_DUMP,
	BINARY_JIT_MAP,
	BINARY_KERNEL,
	BINARY_KERNEL_MODULE,
	BINARY_MISSING, /* a file that could not be had */
};

struct binary_key {
	uint64_t kind, words[3];
};

struct binary {
	/* These never change. */
	struct catalog *catalog;
	enum binary_kind kind;
	struct binary_key key;
	uint64_t serial;
	struct mmap_record origin; /* the first mapping, with a path of its own */
	struct stat status;	   /* of the file, when it was first seen */
	struct jit_source *jit;

	/* Under the catalog's lock. The identity does not change once it is set. */
	size_t references;
	bool listed; /* new mappings can find it */
	int fd;	     /* -1 without references, and when descriptors are short */
	int32_t last_pid;
	uint64_t noticed; /* a JIT file: when its process was last checked */
	bool identified;
	bool hashed;   /* the id is not that of its note */
	bool nameless; /* the file could not be read, and the id matches nothing */
	bool misnamed; /* the same, by no fault of the file, so new mappings try again */
	struct build_id id;
	uint64_t symbols_digest;
	bool unreadable;      /* no new rules will ever come */
	uint64_t retry_after; /* CLOCK_MONOTONIC; no new rules will come before */
	struct rule_cache rules;
	UT_hash_handle hh;
	struct binary *prev, *next; /* among the idle ones */

	bool verified; /* under the store writer's lock: the store has had a copy as good as this file */
};

struct catalog {
	struct store *store;
	struct inspector *inspector;
	struct store_writer *store_writer;
	sem_t lookups; /* how many more children may look for a function */

	pthread_mutex_t lock;
	uint64_t last_serial;
	struct binary *binaries;
	/* Those without references, oldest first. They keep their ids and rules for the next run.
	 */
	struct binary *idle;
	size_t idle_bytes;
	_Atomic size_t descriptors;
	size_t descriptors_max;
	_Atomic int32_t
		neighbours[NEIGHBOUR_SLOTS]; /* by device: a process whose root leads to it */
};

DEFINE_CLEANUP(struct binary, binary_unref)

/* A new descriptor of the file that was mapped, or -1 if that has gone or has been rewritten. */
int binary_open(struct binary *binary);

/* NULL if it is not known; then `ret_fetch` says whether binary_fetch_rules is worth a try. */
const struct unwind_rule *binary_find_rule(struct binary *binary, uint64_t key, bool *ret_fetch);
/* At most RULES_PER_REQUEST. */
void binary_fetch_rules(struct binary *binary, const uint64_t *keys, size_t count);

static inline enum store_item binary_elf_item(const struct binary *binary)
{
	return binary->kind == BINARY_VDSO ? STORE_VDSO : STORE_ELF;
}
