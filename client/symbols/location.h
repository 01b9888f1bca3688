/*
 * What an address turns out to be. Each of these is made once, never changes, and lives as long
 * as the `struct symbols` that gave it, so pointers can be compared, hashed and shared between
 * threads. Every text is raw input from the traced program: escape it for the output.
 */
#pragma once

#include "common/base/build_id.h"

/* An executable, a library, the vDSO, the kernel, a kernel module or one process's JIT code. */
struct code_object {
	const char *name; /* "libc.so.6", "[vdso]", "[kernel.kallsyms]", "[ext4]", "[JIT]" */
	const char *path; /* as recorded, without " (deleted)"; the name when there is no file */
	struct build_id build_id;
	bool kernel, jit;
	bool language;	/* "[python]", "[java]" or "[js]": its frames stand among native ones */
	uint32_t index; /* counts from 0, in order of first use */
};

/* One for each name in an object: overloads, and copies that were inlined, share it. */
struct function {
	const char *name;	  /* demangled, without parameters; never NULL */
	const char *linkage_name; /* as in the file */
	const struct code_object *object;
	bool named; /* false: the name is "module+0xOFFSET", or "[unknown]" with no mapping */
	bool is_interrupt_entry; /* the kernel's: its caller was stopped, and made no call */
	uint32_t index;		 /* counts from 0, in order of first use, over all objects */
};

/* One address in one version of some code, whichever process it was seen in. */
struct location {
	const struct function *function; /* that the machine code belongs to; never NULL */
	uint64_t address;     /* as objdump shows it; for the kernel and JIT, as it ran */
	uint64_t start, size; /* of the function, likewise; the size is 0 when unknown */
	uint32_t index;	      /* counts from 0, in order of first use */
};

struct source_frame {
	const struct function *function;
	const char *file;    /* NULL when unknown; one pointer for each path */
	uint32_t line;	     /* 0 when unknown */
	uint32_t start_line; /* where the function's definition begins; 0 when unknown */
	bool inlined;	     /* into the next frame */
};

/* Innermost first. There is at least one, and the last is the location's own function. */
struct source_frames {
	const struct source_frame *items;
	size_t count;
};
