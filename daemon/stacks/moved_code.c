#include "daemon/stacks/moved_code.h"

#include "daemon/binaries/binary.h"
#include "daemon/binaries/binary_file.h"
#include "daemon/binaries/code_match.h"
#include "daemon/runtimes/process_memory.h"

#include <sys/mman.h>

static void add_excerpts(const struct mmap_record *mmap, struct buffer *out)
{
	struct memory_cache *cache = memory_cache_new();
	struct process_memory *memory = process_memory_open(cache, mmap->pid);
	uint64_t step = ALIGN_UP(mmap->length / CODE_EXCERPTS_MAX + 1, CODE_EXCERPT_SIZE);
	struct code_excerpt excerpt = {0};

	for (; excerpt.position < mmap->length; excerpt.position += step)
		if (process_memory_read(memory, mmap->start + excerpt.position, excerpt.bytes,
					sizeof(excerpt.bytes)))
			buffer_add(out, &excerpt, sizeof(excerpt));
	process_memory_close(memory);
	memory_cache_free(cache);
}

/* A copy on huge pages may begin before the code or end after it. */
static const struct mapping *find_replaced(const struct address_space *space,
					   const struct mmap_record *mmap)
{
	const uint64_t addresses[] = {mmap->start, mmap->start + mmap->length / 2,
				      mmap->start + mmap->length - 1};

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		const struct mapping *mapping = address_space_find(space, addresses[i]);

		if (mapping && mapping->module->kind == MODULE_FILE && mapping->module->binding &&
		    mapping->module->build_id.size && mapping->protection & PROT_EXEC &&
		    !binary_is_jit(mapping->module->binding))
			return mapping;
	}
	return NULL;
}

struct binary *moved_code_restore(const struct task_table *tasks, struct mmap_record *mmap)
{
	if (!(mmap->protection & PROT_EXEC) || module_kind_of(mmap) != MODULE_ANONYMOUS)
		return NULL;

	const struct process *process = task_table_find_process(tasks, mmap->pid);
	const struct mapping *replaced = process ? find_replaced(process->space, mmap) : NULL;
	AUTO_CLEAR(buffer_clear) struct buffer question = {0};
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};

	if (!replaced)
		return NULL;
	buffer_add_u64(&question, mapping_file_offset(replaced, mmap->start));
	add_excerpts(mmap, &question);

	struct binary *binary = replaced->module->binding;
	AUTO(error_free)
	struct error *error = binary_inspect(binary, INSPECT_CODE_MATCH, &question, &answer);
	struct mmap_record file = mapping_as_record(replaced, mmap->pid);

	if (error || answer.size != sizeof(file.offset))
		return NULL;
	memcpy(&file.offset, answer.data, sizeof(file.offset));
	file.tid = mmap->tid;
	file.start = mmap->start;
	file.length = mmap->length;
	*mmap = file;
	return binary_ref(binary);
}
