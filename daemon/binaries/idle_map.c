#include "daemon/binaries/idle_map.h"

#include "common/base/text.h"
#include "common/binaries/kernel.h"
#include "common/binaries/kernel_role.h"
#include "daemon/binaries/kernel_symbols.h"

void idle_map_clear(struct idle_map *map)
{
	VECTOR_CLEAR(&map->ranges);
}

static int compare_starts(const void *left, const void *right)
{
	const struct role_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void idle_map_fill(struct idle_map *map, char *kallsyms)
{
	VECTOR(struct role_range) symbols = {0};
	struct kallsyms_line line;

	while (kallsyms_next(&kallsyms, &line))
		if (line.address && strchr("tTwW", line.type) && *line.name != '$')
			VECTOR_PUSH(&symbols,
				    (struct role_range){line.address,
							text_equal(line.name, "_etext")
								? 0
								: kernel_roles_of(line.name)});
	VECTOR_SORT(&symbols, compare_starts);
	VECTOR_PUSH(&map->ranges, (struct role_range){0});
	VECTOR_EACH(symbol, &symbols)
		if (symbol < VECTOR_LAST(&symbols) && symbol[1].start == symbol->start)
			symbol[1].roles |= symbol->roles;
		else if (symbol->roles != VECTOR_LAST(&map->ranges)->roles)
			VECTOR_PUSH(&map->ranges, *symbol);
	VECTOR_CLEAR(&symbols);
	map->filled = true;
}

static unsigned roles_at(const struct idle_map *map, uint64_t address)
{
	size_t low = 0;

	for (size_t high = map->ranges.count; high - low > 1;) {
		size_t middle = (low + high) / 2;

		*(map->ranges.items[middle].start <= address ? &low : &high) = middle;
	}
	return map->ranges.items[low].roles;
}

bool idle_map_is_idle(struct idle_map *map, const struct sample *sample)
{
	if ((sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL)
		return false;
	if (!map->filled) {
		AUTO_CLEAR(buffer_clear) struct buffer kallsyms = {0};

		error_free(kallsyms_read(&kallsyms));
		idle_map_fill(map, kallsyms.data);
	}

	uint64_t context = PERF_CONTEXT_KERNEL;
	unsigned roles = roles_at(map, sample->ip);
	size_t depth = 0;

	/* The chain starts with the sample's own address, and goes on with return addresses. */
	for (size_t i = 0; i < sample->callchain_length; i++) {
		uint64_t entry = sample->callchain[i];

		if (entry >= (uint64_t)PERF_CONTEXT_MAX)
			context = entry;
		else if (entry == STACK_TRUNCATED_FRAME)
			break;
		else if (context != (uint64_t)PERF_CONTEXT_KERNEL)
			return false;
		else if (depth++)
			roles |= roles_at(map, entry - 1);
	}
	return kernel_roles_are_idle(roles, depth > 1);
}
