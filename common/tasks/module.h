/* What a mapping shows: a file, or memory with a name. Mappings of the same thing share one. */
#pragma once

#include "common/perfdata/record.h"

enum module_kind {
	MODULE_FILE,
	MODULE_ANONYMOUS, /* no file behind it, so any code in it is JIT code */
	MODULE_VDSO,
	MODULE_KERNEL,	      /* the kernel's own text, or an alias of it */
	MODULE_KERNEL_MODULE, /* anything else that is mapped in kernel mode */
	MODULE_OTHER,	      /* [vsyscall], [uprobes] and the like */
};

struct module {
	enum module_kind kind;
	const char *path; /* as recorded, with any " (deleted)" */
	struct build_id build_id;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	/* For the table's owner: what it has found out about the module. Any thread may read it. */
	void *_Atomic binding;
};

/* Finds each module again by its path, build id and inode. One thread uses it at a time. */
struct module_set;

struct module_hooks {
	/* A module is new; `mmap` is the first record that names it. May be NULL. */
	void (*bind)(void *context, struct module *module, const struct mmap_record *mmap);
	/* A module is about to be freed. May be NULL. */
	void (*unbind)(void *context, struct module *module);
	void *context;
	bool keep_unused; /* free modules with the set, not with their last mapping */
};

struct module_set *module_set_new(const struct module_hooks *hooks);
/* After every table and address space that uses it. */
void module_set_free(struct module_set *set);

/* A number that no table on this set has used, for versions and serials. */
uint64_t module_set_next_serial(struct module_set *set);
size_t module_set_count(const struct module_set *set);

/* Returns a new reference. */
struct module *module_set_intern(struct module_set *set, const struct mmap_record *mmap);
struct module *module_ref(struct module *module);
void module_unref(struct module *module);

enum module_kind module_kind_of(const struct mmap_record *mmap);
