#include "daemon/runtimes/hotspot/reuse.h"

#include "common/base/text.h"
#include "common/base/units.h"

#define COUNTERS_MAX 2048
#define COUNTER_NAME_SIZE 32
/* A sample is read within this time. */
#define LATENESS_MAX (2 * NS_PER_S)
/* A VM that has unloaded a class this recently may have done so again in its last moments. */
#define UNLOADING_SPELL (10 * NS_PER_S)

/*
 * How long a thing is taken to stay, when no class is unloaded. Code is freed only after several
 * sweeps or marking cycles in which it did not run. A method is freed only after its class has been
 * redefined, and the VM has then cleaned its metaspace.
 */
static const uint64_t retirement_times[TENANT_COUNT] = {
	[TENANT_METHOD] = 10 * NS_PER_S,
	[TENANT_CODE] = NS_PER_S,
};

static void find_counters(struct reuse_watch *watch)
{
	const struct hotspot_layout *layout = watch->layout;
	struct process_memory *memory = watch->memory;
	uint64_t start = process_memory_u64(memory, layout->variable.perf_data);
	uint64_t top = process_memory_u64(memory, layout->variable.perf_data_top);

	if (top == watch->searched_top)
		return;
	watch->searched_top = top;

	uint64_t entry = start + process_memory_u32(memory, start + layout->counter.first_entry);

	for (size_t i = 0; i < COUNTERS_MAX && entry < top; i++) {
		uint64_t data = entry + process_memory_u32(memory, entry + layout->counter.data);
		char name[COUNTER_NAME_SIZE];

		process_memory_read_text(
			memory, entry + process_memory_u32(memory, entry + layout->counter.name),
			name, sizeof(name));
		if (text_equal(name, "java.cls.unloadedClasses"))
			watch->unloaded_at = data;
		else if (text_equal(name, "java.cls.loadedClasses"))
			watch->arrived_at[TENANT_METHOD] = data;
		else if (text_equal(name, "sun.ci.totalCompiles"))
			watch->arrived_at[TENANT_CODE] = data;
		entry += process_memory_u32(memory, entry + layout->counter.entry_length);
	}
}

/* Under -XX:-UsePerfData, any garbage collection may have unloaded a class. */
static uint64_t unloading_counter(const struct reuse_watch *watch)
{
	return watch->unloaded_at
		       ?: process_memory_u64(watch->memory, watch->layout->variable.java_heap) +
				  watch->layout->counter.collections;
}

static bool notice_unloading(struct reuse_watch *watch)
{
	uint32_t count;

	if (!process_memory_read(watch->memory, unloading_counter(watch), &count, sizeof(count)))
		return false;
	if (count != watch->latest_unloaded)
		watch->quiet_since = clock_now(CLOCK_MONOTONIC);
	watch->latest_unloaded = count;
	return true;
}

void reuse_watch_poll(struct reuse_watch *watch, uint64_t batch_began)
{
	if (!watch->unloaded_at || !watch->arrived_at[TENANT_CODE])
		find_counters(watch);
	watch->batch_began = batch_began;
	watch->ended = !notice_unloading(watch);
	if (watch->ended)
		return;
	watch->unloaded = watch->latest_unloaded;
	for (size_t i = 0; i < TENANT_COUNT; i++)
		watch->arrived[i] = watch->arrived_at[i] ? process_memory_u64(watch->memory,
									      watch->arrived_at[i])
							 : batch_began;
	if (watch->arrived_at[TENANT_CODE])
		watch->compiles[watch->polls++ % POLLS_KEPT] = (struct compile_count){
			clock_now(CLOCK_MONOTONIC), watch->arrived[TENANT_CODE]};
}

uint64_t reuse_watch_compiles_before(const struct reuse_watch *watch, uint64_t time)
{
	uint64_t count = 0;

	for (size_t i = 0; i < POLLS_KEPT; i++)
		if (watch->compiles[i].time <= time)
			count = MAX(count, watch->compiles[i].count);
	return count;
}

bool tenancy_lasts(const struct tenancy *tenancy, const struct reuse_watch *watch,
		   enum tenant tenant, uint64_t time, bool corroborated)
{
	if (time <= tenancy->until)
		return true;
	if (!tenancy->alive || tenancy->unloaded != watch->unloaded ||
	    (watch->ended && watch->quiet_since && time < watch->quiet_since + UNLOADING_SPELL))
		return false;
	return tenancy->arrived == watch->arrived[tenant] ||
	       ((corroborated || watch->ended) && time - tenancy->until < retirement_times[tenant]);
}

void tenancy_extend(struct tenancy *tenancy, const struct reuse_watch *watch, enum tenant tenant,
		    uint64_t time)
{
	tenancy->alive = time >= watch->quiet_since;
	tenancy->until = watch->batch_began;
	tenancy->unloaded = watch->unloaded;
	tenancy->arrived = watch->arrived[tenant];
}

struct tenancy tenancy_begin(struct reuse_watch *watch, enum tenant tenant, uint64_t time,
			     const struct tenancy *previous)
{
	struct tenancy tenancy;

	process_memory_refresh_page(watch->memory, unloading_counter(watch));
	notice_unloading(watch);
	tenancy.contested = previous && watch->batch_began - previous->until < LATENESS_MAX;
	tenancy.from = tenancy.contested ? clock_now(CLOCK_MONOTONIC) : watch->quiet_since;
	tenancy_extend(&tenancy, watch, tenant, time);
	return tenancy;
}
