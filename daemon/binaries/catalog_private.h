/* The inside of the catalog. Only the files of this directory include it. */
#pragma once

#include "common/binaries/store.h"
#include "common/unwind/rule_cache.h"
#include "daemon/binaries/generated_file.h"
#include "daemon/binaries/target_file.h"

#include <pthread.h>
#include <semaphore.h>
#include <uthash.h>

#define NEIGHBOUR_SLOTS 256

enum binary_kind {
	BINARY_FILE,
	BINARY_VDSO,
	BINARY_JIT_DUMP,
	BINARY_JIT_MAP,
	BINARY_GENERATED,
	BINARY_KERNEL,
	BINARY_KERNEL_MODULE,
	BINARY_MISSING, /* a file that could not be had */
	BINARY_PENDING, /* a mapping whose file has yet to be looked for */
};

/* Where a file's id comes from. Unless it is the note, the stored copy is stamped with it. */
enum id_source {
	ID_FROM_NOTE,
	ID_FROM_CONTENTS,
	ID_FROM_STATUS,
};

struct binary_key {
	uint64_t kind, words[3];
};

/* A failure to store a binary that is costly to repeat. */
struct store_refusal {
	struct error *error; /* NULL: none */
	uint64_t until;	     /* CLOCK_MONOTONIC */
	uint64_t room;	     /* it ends sooner once the store has more room than this */
};

struct binary {
	/* These never change. */
	struct catalog *catalog;
	enum binary_kind kind;
	struct binary_key key;
	struct subject subject;
	uint64_t serial;
	struct mmap_record origin; /* the first mapping, with a path of its own */
	uint64_t wall_time;	   /* of that mapping */
	struct jit_source *jit;
	struct generated_file *generated;

	/* Under the catalog's lock. The status and the id do not change once they are set. */
	size_t references;
	bool listed; /* new mappings can find it */
	int fd;	     /* O_PATH; -1 without references, and when descriptors are short */
	int32_t last_pid;
	uint64_t noticed;	 /* a JIT file: when its process was last checked */
	struct strings sessions; /* those that have mapped it since it was last idle */
	bool located;
	struct stat status; /* of the file, when it was first found */
	bool identified;
	struct build_id id;
	enum id_source id_source;
	bool unreadable;  /* when it was identified */
	bool provisional; /* the same, by no fault of the file, so new mappings try again */
	struct fingerprint fingerprint;
	uint64_t retry_after, retry_delay; /* CLOCK_MONOTONIC; no new rules will come before */
	bool lacks_debug_frame;		   /* no separate debug file has frame information for it */
	struct rule_cache rules;
	UT_hash_handle hh;
	struct binary *prev, *next; /* among the idle ones */

	struct store_refusal refusal; /* belongs to the thread that is storing it */
};

struct catalog {
	struct store *store;
	bool shared; /* other programs write to the store too */
	struct reader_pool *readers;
	struct store_budget *budget;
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
	/* By device: a process whose root leads to it. */
	_Atomic int32_t neighbours[NEIGHBOUR_SLOTS];
};

static inline enum store_item binary_elf_item(const struct binary *binary)
{
	return binary->kind == BINARY_VDSO ? STORE_VDSO : STORE_ELF;
}
