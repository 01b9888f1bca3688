#include "client/recording/binary_index.h"

#include "common/base/hash.h"
#include "common/tasks/module.h"

#define KERNEL_NAME "[kernel.kallsyms]"

struct binary_entry {
	struct build_id id;
	UT_hash_handle hh;
};

void binary_index_clear(struct binary_index *index)
{
	HASH_DESTROY(index->by_path, free);
}

static struct binary_entry *find(const struct binary_index *index, const char *path)
{
	struct binary_entry *entry;

	HASH_FIND_STR(index->by_path, path, entry);
	return entry;
}

static void add(struct binary_index *index, const struct perfdata_binary *binary)
{
	/* perf lists the kernel under the path of its vmlinux, if it found one. */
	bool vmlinux = binary->kernel && *binary->path != '[' && !strstr(binary->path, ".ko");
	const char *path = vmlinux ? KERNEL_NAME : binary->path;

	if (find(index, path))
		return;

	struct binary_entry *entry = NEW(struct binary_entry);

	entry->id = binary->id;
	HASH_ADD_KEYPTR(hh, index->by_path, path, strlen(path), entry);
}

void binary_index_complete(struct binary_index *index, const struct perfdata_info *info,
			   struct mmap_record *mmap)
{
	bool kernel = module_kind_of(mmap) == MODULE_KERNEL;

	/* tracerd puts each id that it knows in its mapping, so one without is some other file. */
	if (mmap->build_id.size || (info->notes.size && !kernel))
		return;
	while (index->indexed < info->binaries.count)
		add(index, &info->binaries.items[index->indexed++]);

	const struct binary_entry *entry = find(index, kernel ? KERNEL_NAME : mmap->path);

	if (entry)
		mmap->build_id = entry->id;
}
