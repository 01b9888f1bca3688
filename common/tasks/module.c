#include "common/tasks/module.h"

#include "common/base/hash.h"
#include "common/base/text.h"

struct module_key {
	struct build_id build_id;
	uint32_t kind, device_major, device_minor;
	uint64_t inode, inode_generation;
	char path[];
};

struct entry {
	struct module module; /* first, so that a module is its entry */
	struct module_set *set;
	struct module_key *key;
	size_t references;
	UT_hash_handle hh;
};

struct module_set {
	struct module_hooks hooks;
	struct entry *entries;
	struct buffer wanted; /* the key being looked up */
	uint64_t serial;
};

struct module_set *module_set_new(const struct module_hooks *hooks)
{
	struct module_set *set = NEW(struct module_set);

	if (hooks)
		set->hooks = *hooks;
	return set;
}

static void entry_free(struct entry *entry)
{
	const struct module_hooks *hooks = &entry->set->hooks;

	if (hooks->unbind)
		hooks->unbind(hooks->context, &entry->module);
	free(entry->key);
	free(entry);
}

void module_set_free(struct module_set *set)
{
	if (!set)
		return;

	HASH_DESTROY(set->entries, entry_free);
	buffer_clear(&set->wanted);
	free(set);
}

size_t module_set_count(const struct module_set *set)
{
	return HASH_COUNT(set->entries);
}

uint64_t module_set_next_serial(struct module_set *set)
{
	return ++set->serial;
}

enum module_kind module_kind_of(const struct mmap_record *mmap)
{
	static const char *const anonymous[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[anon", "[heap]", "[stack",
	};
	const char *path = mmap->path;

	if ((mmap->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		return text_after(path, "[kernel.kallsyms") ||
				       text_equal(path, "__entry_SYSCALL_64_trampoline")
			       ? MODULE_KERNEL
			       : MODULE_KERNEL_MODULE;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
		if (text_after(path, anonymous[i]))
			return MODULE_ANONYMOUS;
	if (text_after(path, "[vdso"))
		return MODULE_VDSO;
	if (!*path)
		return MODULE_ANONYMOUS;
	return path[0] == '[' || text_after(path, "//") ? MODULE_OTHER : MODULE_FILE;
}

static struct module_key *key_for(struct buffer *storage, const struct mmap_record *mmap)
{
	size_t path_size = strlen(mmap->path) + 1;

	storage->size = 0;
	buffer_add_zeros(storage, sizeof(struct module_key) + path_size);

	struct module_key *key = (struct module_key *)storage->data;

	key->build_id = mmap->build_id;
	key->kind = module_kind_of(mmap);
	key->device_major = mmap->device_major;
	key->device_minor = mmap->device_minor;
	key->inode = mmap->inode;
	key->inode_generation = mmap->inode_generation;
	memcpy(key->path, mmap->path, path_size);
	return key;
}

struct module *module_set_intern(struct module_set *set, const struct mmap_record *mmap)
{
	const struct module_key *key = key_for(&set->wanted, mmap);
	unsigned key_size = (unsigned)set->wanted.size;
	struct entry *entry;

	HASH_FIND(hh, set->entries, key, key_size, entry);
	if (entry)
		return module_ref(&entry->module);

	entry = NEW(struct entry);
	entry->set = set;
	entry->key = xmemdup(key, key_size);
	entry->references = 1;
	entry->module = (struct module){
		.kind = key->kind,
		.path = entry->key->path,
		.build_id = key->build_id,
		.device_major = key->device_major,
		.device_minor = key->device_minor,
		.inode = key->inode,
		.inode_generation = key->inode_generation,
	};
	HASH_ADD_KEYPTR(hh, set->entries, entry->key, key_size, entry);
	if (set->hooks.bind)
		set->hooks.bind(set->hooks.context, &entry->module, mmap);
	return &entry->module;
}

struct module *module_ref(struct module *module)
{
	((struct entry *)module)->references++;
	return module;
}

void module_unref(struct module *module)
{
	struct entry *entry = (struct entry *)module;

	if (!entry || --entry->references || entry->set->hooks.keep_unused)
		return;
	HASH_DEL(entry->set->entries, entry);
	entry_free(entry);
}
