#include "daemon/sink/deferred_mappings.h"

/* Several times what a large program with its libraries has. */
#define INTRODUCED_MAPPINGS_MAX 1024

void deferred_mappings_clear(struct deferred_mappings *deferred)
{
	FLAT_MAP_EACH(slot, &deferred->processes) {
		address_space_unref(((struct deferred_process *)slot->pointer)->space);
		free(slot->pointer);
	}
	flat_map_clear(&deferred->processes);
	flat_map_clear(&deferred->written);
}

static void add_process(struct deferred_mappings *deferred, const struct process *process,
			struct address_space *space, bool forked)
{
	struct deferred_process *entry = NEW(struct deferred_process);

	*entry = (struct deferred_process){address_space_ref(space), forked};
	flat_map_put_pointer(&deferred->processes, process->serial, entry);
}

bool deferred_mappings_begin(struct deferred_mappings *deferred, const struct process *process)
{
	if (address_space_count(process->space) <= INTRODUCED_MAPPINGS_MAX)
		return false;
	add_process(deferred, process, process->space, false);
	return true;
}

void deferred_mappings_fork(struct deferred_mappings *deferred, const struct process *parent,
			    const struct process *child)
{
	const struct deferred_process *entry = deferred_mappings_of(deferred, parent);

	if (entry && !deferred_mappings_of(deferred, child))
		add_process(deferred, child, entry->space, true);
}

const struct mapping *deferred_mappings_take(struct deferred_mappings *deferred,
					     const struct process *process, uint64_t address)
{
	const struct mapping *present = address_space_find(process->space, address);
	uint64_t key = present ? hash_u64(process->serial) ^ present->start : 0;

	if (!present || flat_map_get(&deferred->written, key))
		return NULL;

	const struct mapping *introduced =
		address_space_find(deferred_mappings_of(deferred, process)->space, address);

	/* Any other was made since, and its record is in the file. */
	if (!introduced || introduced->time != present->time ||
	    introduced->module != present->module)
		return NULL;
	flat_map_put(&deferred->written, key, 1);
	return present;
}
