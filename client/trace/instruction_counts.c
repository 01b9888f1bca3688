#include "client/trace/instruction_counts.h"

struct block_counts {
	const struct block *block;
	struct {
		uint64_t runs, ns;
	} by_length[]; /* by the number of instructions that ran */
};

void instruction_counts_clear(struct instruction_counts *counts)
{
	VECTOR_EACH(entry, &counts->all)
		free(*entry);
	VECTOR_CLEAR(&counts->all);
	flat_map_clear(&counts->by_block);
}

void instruction_counts_add(struct instruction_counts *counts, const struct block *block,
			    uint32_t instructions, uint64_t ns)
{
	struct block_counts *entry = flat_map_get_pointer(&counts->by_block, (uintptr_t)block);

	if (!entry) {
		entry = xcalloc(1,
				sizeof(*entry) + (block->count + 1U) * sizeof(entry->by_length[0]));
		entry->block = block;
		flat_map_put_pointer(&counts->by_block, (uintptr_t)block, entry);
		VECTOR_PUSH(&counts->all, entry);
	}
	entry->by_length[instructions].runs++;
	entry->by_length[instructions].ns += ns;
}

static struct cost instruction_cost(const struct block_counts *entry, unsigned index)
{
	struct cost cost = {.ns = index ? 0 : entry->by_length[0].ns};

	for (unsigned length = index + 1; length <= entry->block->count; length++) {
		uint64_t ns = entry->by_length[length].ns;

		cost.instructions += entry->by_length[length].runs;
		cost.ns += ns / length + (index < ns % length);
	}
	return cost;
}

void instruction_counts_each(const struct instruction_counts *counts, struct symbols *symbols,
			     void (*visit)(void *context, const struct location *location,
					   const struct cost *cost),
			     void *context)
{
	VECTOR_EACH(entry, &counts->all) {
		const struct block *block = (*entry)->block;
		uint64_t address = block->location->address;

		for (unsigned i = 0; i == 0 || i < block->count; i++) {
			struct cost cost = instruction_cost(*entry, i);

			if (i)
				address += block_instruction_size(block, i - 1);
			if (cost.instructions || cost.ns)
				visit(context,
				      i ? symbols_locate_near(symbols, block->location, address)
					: block->location,
				      &cost);
		}
	}
}
