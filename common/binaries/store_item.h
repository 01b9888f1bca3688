/* The kinds of file that an entry of a store can have. */
#pragma once

/* Where perf looks for copies of the kernel's text, by the kernel's build id. */
#define STORE_KERNEL_TEXTS "[kernel.kcore]"

enum store_item {
	STORE_ELF,
	STORE_VDSO,
	STORE_JIT_DUMP, /* see jit.h; it may grow at its end */
	STORE_JIT_MAP,	/* likewise */
	STORE_KCORE,	/* this and the next three: see kernel.h */
	STORE_KALLSYMS,
	STORE_MODULES,
	STORE_KERNEL_ID,
	STORE_DEBUG, /* a separate debug file, which only perf adds */
	STORE_ITEM_COUNT,
};

/* Its file name: "elf", "vdso", "kallsyms"... */
const char *store_item_name(enum store_item item);
/* The directory of the entries that begin with this item. */
const char *store_item_home(enum store_item item);
