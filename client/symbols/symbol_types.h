/* What symbols.h takes and gives, for the files behind it. */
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
