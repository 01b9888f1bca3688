#include "daemon/runtimes/runtimes.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/runtimes/frame_reader.h"
#include "daemon/runtimes/language_stack.h"

#include <sys/mman.h>

#define SWEEP_INTERVAL (2 * NS_PER_S)
/* A capture that is this much older than a batch has lost its sample. */
#define CAPTURE_LIFETIME NS_PER_S

struct hosted_runtime {
	struct runtime_process process; /* without a build where the process lacks the runtime */
	struct host_process *host;
	bool configured; /* it has settings in the frame reader */
};

/* A process that has been searched for runtimes. */
struct host_process {
	struct runtimes *runtimes;
	int32_t pid;
	uint64_t serial;
	struct process_memory *memory; /* opened when it is first needed */
	struct hosted_runtime hosted[RUNTIME_COUNT];
};

struct runtimes {
	struct runtimes_config config;
	struct builds builds;
	struct flat_map processes; /* by pid */
	struct memory_cache *memory_cache;
	struct clock_pair now;
	uint64_t next_sweep; /* CLOCK_MONOTONIC */
	struct language_stack stack;
	struct unwind_rule *rules; /* of the walk in progress, by depth */
};

#define HOSTED_EACH(each, host)                                                                    \
	for (struct hosted_runtime * (each) = (host)->hosted;                                      \
	     (each) < (host)->hosted + RUNTIME_COUNT; (each)++)                                    \
		if ((each)->process.build)

static const struct runtime_type *type_of(const struct hosted_runtime *hosted)
{
	return hosted->process.build->runtime->type;
}

static enum runtime_id id_of(const struct hosted_runtime *hosted)
{
	return (enum runtime_id)(hosted - hosted->host->hosted);
}

bool runtimes_expected_from(const char *path)
{
	/* What these run next may be anything. */
	static const char *const shells[] = {"sh", "dash", "bash", "zsh", "ksh", "fish", "busybox"};
	const char *name = basename(path);

	for (size_t i = 0; i < ARRAY_SIZE(shells); i++)
		if (text_equal(name, shells[i]))
			return true;
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (runtime_types[i]->file_hint && strstr(name, runtime_types[i]->file_hint))
			return true;
	return false;
}

struct runtimes *runtimes_new(const struct runtimes_config *config)
{
	struct runtimes *runtimes = NEW(struct runtimes);

	runtimes->config = *config;
	runtimes->builds = (struct builds){.reader = config->reader, .reporter = config->reporter};
	runtimes->stack.catalog = config->catalog;
	return runtimes;
}

static void close_host(struct host_process *host)
{
	HOSTED_EACH(hosted, host) {
		if (type_of(hosted)->close_process)
			type_of(hosted)->close_process(&hosted->process);
		if (hosted->configured)
			frame_reader_configure(host->runtimes->config.reader, host->pid, NULL);
	}
	process_memory_close(host->memory);
	free(host);
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	FLAT_MAP_EACH(slot, &runtimes->processes)
		close_host(slot->pointer);
	flat_map_clear(&runtimes->processes);
	builds_clear(&runtimes->builds);
	memory_cache_free(runtimes->memory_cache);
	language_stack_clear(&runtimes->stack);
	free(runtimes->rules);
	free(runtimes);
}

struct process_memory *runtime_process_memory(struct runtime_process *process)
{
	struct host_process *host = ((struct hosted_runtime *)process)->host;
	struct runtimes *runtimes = host->runtimes;

	if (!runtimes->memory_cache)
		runtimes->memory_cache = memory_cache_new();
	if (!host->memory)
		host->memory = process_memory_open(runtimes->memory_cache, host->pid);
	return host->memory;
}

void runtime_process_set_capture(struct runtime_process *process, const void *settings, size_t size)
{
	struct hosted_runtime *hosted = (struct hosted_runtime *)process;
	struct capture_settings entry = {.runtime = id_of(hosted)};

	if (!process->build->runtime->reader || size > sizeof(entry.bytes))
		return;
	memcpy(entry.bytes, settings, size);
	frame_reader_configure(process->build->runtime->reader, process->pid, &entry);
	hosted->configured = true;
}

static void renew_budget(const struct host_process *host)
{
	if (host->memory)
		process_memory_renew_budget(host->memory);
}

static bool find_bias(const struct exports *exports, const struct mapping *mapping, uint64_t *ret)
{
	VECTOR_EACH(segment, &exports->segments)
		if (segment->executable && mapping->offset < segment->offset + segment->size &&
		    segment->offset < mapping_file_offset(mapping, mapping->end)) {
			*ret = mapping->start - mapping->offset + segment->offset -
			       segment->address;
			return true;
		}
	return false;
}

static void add_runtime(struct host_process *host, const struct mapping *mapping)
{
	struct builds *builds = &host->runtimes->builds;
	struct runtime_build *build = builds_find(builds, mapping->module);
	uint64_t bias;

	if (!build || !(mapping->protection & PROT_EXEC) ||
	    !find_bias(build->exports, mapping, &bias))
		return;

	struct hosted_runtime *hosted = &host->hosted[build->runtime - builds->runtimes];

	if (hosted->process.build)
		return;
	*hosted = (struct hosted_runtime){
		.process = {.build = build, .pid = host->pid, .bias = bias}, .host = host};
	renew_budget(host);
	if (type_of(hosted)->open_process)
		type_of(hosted)->open_process(&hosted->process);
}

/* A forked child has mappings that it never made, so each process is searched once. */
static struct host_process *find_host(struct runtimes *runtimes, const struct process *process)
{
	struct host_process *host =
		flat_map_get_pointer(&runtimes->processes, (uint32_t)process->pid);

	if (host && host->serial == process->serial)
		return host;
	if (host)
		close_host(host);
	host = NEW(struct host_process);
	*host = (struct host_process){
		.runtimes = runtimes, .pid = process->pid, .serial = process->serial};
	flat_map_put_pointer(&runtimes->processes, (uint32_t)process->pid, host);
	ADDRESS_SPACE_EACH(mapping, process->space)
		add_runtime(host, mapping);
	return host;
}

static void sweep_processes(struct runtimes *runtimes)
{
	struct flat_map kept = {0};

	FLAT_MAP_EACH(slot, &runtimes->processes) {
		struct host_process *host = slot->pointer;
		const struct process *process =
			task_table_find_process(runtimes->config.tasks, host->pid);

		if (process && process->serial == host->serial)
			flat_map_put_pointer(&kept, slot->key, host);
		else
			close_host(host);
	}
	flat_map_clear(&runtimes->processes);
	runtimes->processes = kept;
}

/* The reader knows a runtime before its mapping gets here, so this may be the first news of it. */
static void pass_definition(void *context, unsigned id, struct cursor definition)
{
	struct builds *builds = context;

	if (id >= RUNTIME_COUNT || !runtime_types[id]->define)
		return;

	struct runtime *runtime = builds_runtime(builds, id);

	runtime->reader = builds->reader;
	runtime->type->define(runtime, definition);
}

static void drain_captures(struct runtimes *runtimes)
{
	uint64_t now = runtimes->now.monotonic;

	if (runtimes->config.reader)
		frame_reader_drain(runtimes->config.reader, now - MIN(now, CAPTURE_LIFETIME),
				   pass_definition, &runtimes->builds);
}

void runtimes_begin_batch(struct runtimes *runtimes, const struct clock_pair *now)
{
	runtimes->now = *now;
	drain_captures(runtimes);
	if (runtimes->memory_cache)
		memory_cache_refresh(runtimes->memory_cache);
	if (now->monotonic >= runtimes->next_sweep) {
		runtimes->next_sweep = now->monotonic + SWEEP_INTERVAL;
		sweep_processes(runtimes);
	}
}

void runtimes_notice_mapping(struct runtimes *runtimes, const struct mmap_record *mmap)
{
	const struct process *process = task_table_find_process(runtimes->config.tasks, mmap->pid);
	const struct mapping *mapping =
		process ? address_space_find(process->space, mmap->start) : NULL;

	if (!mapping || !(mapping->protection & PROT_EXEC))
		return;
	builds_examine(&runtimes->builds, mapping->module);
	if (builds_find(&runtimes->builds, mapping->module))
		add_runtime(find_host(runtimes, process), mapping);
}

bool runtimes_are_in(struct runtimes *runtimes, const struct process *process)
{
	struct host_process *host =
		runtimes->builds.known.count ? find_host(runtimes, process) : NULL;

	for (size_t i = 0; host && i < RUNTIME_COUNT; i++)
		if (host->hosted[i].process.build)
			return true;
	return false;
}

/* NULL for a process that can't have a runtime. */
static struct host_process *begin_sample(struct runtimes *runtimes, const struct sample *sample,
					 const struct unwinder *walk, struct runtime_sample *ret)
{
	const struct process *process =
		runtimes->builds.known.count
			? task_table_find_process(runtimes->config.tasks, sample->origin.pid)
			: NULL;

	if (!process)
		return NULL;
	*ret = (struct runtime_sample){
		.sample = sample,
		.space = process->space,
		.walk = walk,
		.taken = sample->origin.time - runtimes->now.time + runtimes->now.monotonic,
		.batch_began = runtimes->now.monotonic,
	};
	return find_host(runtimes, process);
}

const struct unwind_rule *runtimes_find_rule(struct runtimes *runtimes, const struct unwinder *walk,
					     const struct sample *sample, size_t depth)
{
	struct runtime_sample view;
	struct host_process *host = begin_sample(runtimes, sample, walk, &view);

	if (!host)
		return NULL;
	HOSTED_EACH(hosted, host) {
		if (!type_of(hosted)->find_rule)
			continue;
		if (!runtimes->rules)
			runtimes->rules = xcalloc(STACK_DEPTH_MAX, sizeof(*runtimes->rules));
		view.process = &hosted->process;
		renew_budget(host);
		if (type_of(hosted)->find_rule(&view, depth, &runtimes->rules[depth]))
			return &runtimes->rules[depth];
	}
	return NULL;
}

static struct cursor find_capture(const struct hosted_runtime *hosted,
				  const struct runtime_sample *view)
{
	struct frame_reader *reader = hosted->process.build->runtime->reader;

	if (!reader || !view->captured)
		return (struct cursor){0};

	struct unwound_frame leaf = unwinder_frame(view->walk, 0);

	return frame_reader_find(reader, &(struct capture_header){
						 .runtime = id_of(hosted),
						 .tid = view->sample->origin.tid,
						 .time = view->taken,
						 .ip = leaf.ip,
						 .sp = leaf.sp,
					 });
}

struct cursor runtimes_add_frames(struct runtimes *runtimes, const struct sample *sample,
				  bool captured, const struct unwinder *walk,
				  const struct call_chain *native, struct buffer *mappings)
{
	struct cursor unchanged = cursor_over(native->entries, native->length * sizeof(uint64_t));
	struct language_stack *stack = &runtimes->stack;
	struct runtime_sample view;
	struct host_process *host = begin_sample(runtimes, sample, walk, &view);

	if (!host || !unwinder_depth(walk))
		return unchanged;
	view.cut = native->truncated;
	view.captured = captured;
	view.frames = stack;
	language_stack_begin(stack);
	HOSTED_EACH(hosted, host) {
		view.process = &hosted->process;
		view.capture = find_capture(hosted, &view);
		renew_budget(host);
		type_of(hosted)->add_frames(&view);
	}
	if (!stack->frames.count)
		return unchanged;

	struct record_origin origin = sample->origin;

	origin.id = runtimes->config.sideband_id;
	language_stack_map(stack, runtimes->config.tasks, &origin, mappings);
	return language_stack_merge(stack, walk, native);
}
