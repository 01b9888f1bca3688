/*
 * Names, source lines and code bytes for the addresses of a recording. Nothing is opened before
 * an address needs it, and nothing here fails: damage is a warning, and what stays unknown is
 * named "module+offset".
 *
 * Every function but symbols_new and symbols_free may be called from any thread. They share one
 * lock, so a hot loop should keep the results, which never change and need no lock.
 * Modules are recognized by their address: free none before the last call (`keep_unused`).
 */
#pragma once

#include "client/symbols/location.h"
#include "common/base/memory.h"
#include "common/binaries/jit.h"
#include "common/perfdata/clock.h"
#include "common/tasks/address_space.h"

#include <libelf.h>

/* The texts are copied. All zeros looks in ~/.debug, at a file's own path and on debuginfod. */
struct symbol_options {
	const struct strings *binaries; /* --binaries; may be NULL */
	const char *symfs;		/* --symfs */
	bool no_download, no_inline;
};

/* What a file says about where it was recorded. Anything may be missing. */
struct symbol_origin {
	const char *store;	     /* the binary store that belongs with the file */
	const char *kcore_directory; /* perf's kcore_dir */
	const char *kernel_release;
	const struct build_id
		*binaries; /* all that it lists: one may be a copy of the kernel's text */
	size_t binary_count;
	bool monotonic; /* record times are CLOCK_MONOTONIC */
	struct time_conversion conversion;
	struct clock_pair clocks;	       /* `monotonic` is 0 when there is no pair */
	const struct clock_pair *later_clocks; /* the file's other pairs, which show the drift */
	size_t later_clock_count;
};

struct code_address {
	const struct mapping *mapping; /* the process's or the kernel's; NULL when there is none */
	uint64_t address;	       /* to name a caller, pass its return address less one */
	uint64_t time;		       /* as in records; 0 means the latest code */
	int32_t pid;
	bool kernel;
};

/* A run of code around an address: a file's part of a mapping, or one JIT function. */
struct code_bytes {
	const uint8_t *bytes; /* valid until symbols_free */
	uint64_t address;     /* of bytes[0] */
	size_t size;
	uint64_t from, until; /* the times between which it is there: 0 and UINT64_MAX for a file */
};

struct symbols;

struct symbols *symbols_new(const struct symbol_options *options);
void symbols_free(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols, symbols_free)

/* Once for each file before its addresses, and again whenever more is known, as from TIME_CONV. */
void symbols_add_origin(struct symbols *symbols, const struct symbol_origin *origin);
/* For each MMAP and MMAP2, with the mapping's module: JIT files and the kernel are found so. */
void symbols_add_mapping(struct symbols *symbols, const struct mmap_record *mmap,
			 const struct module *module, uint64_t time);
/* For each FORK and COMM: a child has its parent's JIT code, until it runs another program. */
void symbols_add_task(struct symbols *symbols, const struct perf_event_header *record,
		      uint64_t time);
/* For each KSYMBOL record. False if it is malformed. */
bool symbols_add_ksymbol(struct symbols *symbols, const struct perf_event_header *record,
			 uint64_t time);

/* Never NULL. Reads symbol tables alone, so it is cheap even for a huge program. */
const struct location *symbols_locate(struct symbols *symbols, const struct code_address *at);
/* The same, and the first time at which the address may hold other code, or UINT64_MAX. */
const struct location *symbols_locate_until(struct symbols *symbols, const struct code_address *at,
					    uint64_t *until);
/* Reads DWARF, or a jitdump's lines. With no_inline there is one frame, with its own line. */
struct source_frames symbols_frames(struct symbols *symbols, const struct location *location);

/* False: the location depends on the mapping and the address alone, not on the pid or time. */
static inline bool mapping_changes_with_time(const struct mapping *mapping)
{
	return !mapping || jit_module_is_memory(mapping->module);
}

/*
 * False when the code is missing. Kernel code is as kcore held it, or else as in vmlinux, with
 * no TEXT_POKE applied. An entry trampoline's alias gives the bytes of the original.
 */
bool symbols_code(struct symbols *symbols, const struct code_address *at, struct code_bytes *ret);

/* The function around a location, at the addresses of locations; with no size, one instruction. */
bool symbols_function_code(struct symbols *symbols, const struct location *location,
			   struct code_bytes *ret);
/* The location of another such address, in the same object and version of the code. */
const struct location *symbols_locate_near(struct symbols *symbols, const struct location *location,
					   uint64_t address);
/* The ELF machine (EM_) that the location's code is for; 0 when no file tells. */
unsigned symbols_machine(struct symbols *symbols, const struct location *location);
/* A source file that symbols_frames named, here or from debuginfod: a descriptor, or -1. */
int symbols_open_source(struct symbols *symbols, const struct code_object *object,
			const char *path);

/*
 * For unwinding: the file that ran, or its separate debug file (which may hold .debug_frame).
 * NULL when it is missing. Each call makes a new handle, which the caller alone uses and passes
 * to elf_end before symbols_free.
 */
Elf *symbols_open_elf(struct symbols *symbols, const struct module *module);
Elf *symbols_open_debug_elf(struct symbols *symbols, const struct module *module);

/* The closing note on stderr: the binaries that were needed and missing, and how to supply them. */
void symbols_report_missing(struct symbols *symbols);
