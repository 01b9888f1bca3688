/*
 * How a recording leads to the kernel's names and code in the store.
 *
 * The kernel's mapping is KERNEL_MAPPING_PATH, and its file offset is the address of _text, as in
 * perf. STORE_KALLSYMS under its build id is /proc/kallsyms from some boot of that kernel: move
 * the addresses by the difference in _text, and ignore the lines of modules.
 *
 * A module's mapping is "[name]". STORE_KALLSYMS under its build id holds its own lines, with
 * addresses counted from the start of the mapping.
 *
 * A recording that traces the kernel lists one more id among its binaries, which no mapping has.
 * That entry is the running kernel at the start of the session: STORE_KCORE (an ELF core file
 * with a segment for each range of text), STORE_KALLSYMS and STORE_MODULES (as in /proc), and
 * STORE_KERNEL_ID (the kernel's build id as text). perf finds it in "[kernel.kcore]/BUILDID/".
 */
#pragma once

#include "common/binaries/store.h"

#define KERNEL_MAPPING_PATH "[kernel.kallsyms]_text"

struct kallsyms_line {
	uint64_t address;
	char type;
	const char *name;
	const char *module; /* without brackets; NULL for the kernel's own */
};

/* Takes the next line of NUL-terminated text apart, in place. Skips malformed ones. */
bool kallsyms_next(char **text, struct kallsyms_line *ret);
/* The address of _text, from the first lines of a kallsyms file; 0 if it is hidden or missing. */
uint64_t kallsyms_text_address(int fd);

/*
 * For a recording that lists no copy of the kernel's text: the directory of one that tracerd or
 * perf made of this kernel with _text at this address, or -1. It holds kcore, kallsyms and modules.
 */
int store_find_kernel_text(const struct store *store, const struct build_id *kernel_id,
			   uint64_t text_address);
