#include "common/tasks/address_space.h"

#include "common/base/memory.h"

struct address_space *address_space_new(uint64_t version)
{
	struct address_space *space = NEW(struct address_space);

	space->version = version;
	space->references = 1;
	return space;
}

struct address_space *address_space_ref(struct address_space *space)
{
	space->references++;
	return space;
}

void address_space_unref(struct address_space *space)
{
	if (!space || --space->references)
		return;
	for (size_t i = 0; i < space->count; i++)
		module_unref(space->mappings[i].module);
	free(space->mappings);
	free(space);
}

static struct address_space *unshare_space(struct address_space *shared)
{
	if (shared->references == 1)
		return shared;

	struct address_space *copy = address_space_new(shared->version);

	copy->count = copy->capacity = shared->count;
	copy->mappings = xmemdup(shared->mappings, shared->count * sizeof(struct mapping));
	for (size_t i = 0; i < copy->count; i++)
		module_ref(copy->mappings[i].module);
	shared->references--;
	return copy;
}

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
	size_t low = 0, high = space->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (space->mappings[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static struct mapping part_of(const struct mapping *mapping, uint64_t start, uint64_t end)
{
	struct mapping part = *mapping;

	part.start = start;
	part.end = end;
	part.offset = mapping_file_offset(mapping, start);
	module_ref(part.module);
	return part;
}

void address_space_map(struct address_space **space, const struct mapping *mapping,
		       uint64_t version)
{
	if (mapping->end <= mapping->start) {
		module_unref(mapping->module);
		return;
	}

	struct address_space *own = *space = unshare_space(*space);

	if (own->capacity < own->count + 2)
		own->mappings = vector_grow(own->mappings, &own->capacity, own->count + 2,
					    sizeof(struct mapping));

	struct mapping *all = own->mappings, pieces[3];
	size_t first = first_ending_after(own, mapping->start), past = first, count = 0;

	while (past < own->count && all[past].start < mapping->end)
		past++;
	if (past > first && all[first].start < mapping->start)
		pieces[count++] = part_of(&all[first], all[first].start, mapping->start);
	pieces[count++] = *mapping;
	if (past > first && all[past - 1].end > mapping->end)
		pieces[count++] = part_of(&all[past - 1], mapping->end, all[past - 1].end);

	for (size_t i = first; i < past; i++)
		module_unref(all[i].module);
	memmove(all + first + count, all + past, (own->count - past) * sizeof(*all));
	memcpy(all + first, pieces, count * sizeof(*all));
	own->count = own->count - (past - first) + count;
	own->version = version;
}

struct mmap_record mapping_as_record(const struct mapping *mapping, int32_t pid)
{
	const struct module *module = mapping->module;

	return (struct mmap_record){
		.pid = pid,
		.tid = pid,
		.misc = PERF_RECORD_MISC_USER,
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.offset = mapping->offset,
		.device_major = module->device_major,
		.device_minor = module->device_minor,
		.inode = module->inode,
		.inode_generation = module->inode_generation,
		.build_id = module->build_id,
		.protection = mapping->protection,
		.flags = mapping->flags,
		.path = module->path,
	};
}
