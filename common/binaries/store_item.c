#include "common/binaries/store_item.h"

static const struct {
	const char *name;
	const char *home; /* perf looks for kallsyms by this path, and for the rest by the link */
} items[STORE_ITEM_COUNT] = {
	[STORE_ELF] = {"elf", "[elf]"},
	[STORE_VDSO] = {"vdso", "[vdso]"},
	[STORE_JIT_DUMP] = {"jitdump", "[jit]"},
	[STORE_JIT_MAP] = {"jitmap", "[jit]"},
	[STORE_KCORE] = {"kcore", "[kernel.text]"},
	[STORE_KALLSYMS] = {"kallsyms", "[kernel.kallsyms]"},
	[STORE_MODULES] = {"modules", "[kernel.text]"},
	[STORE_KERNEL_ID] = {"kernel-id", "[kernel.text]"},
	[STORE_DEBUG] = {"debug", "[elf]"},
};

const char *store_item_name(enum store_item item)
{
	return items[item].name;
}

const char *store_item_home(enum store_item item)
{
	return items[item].home;
}
