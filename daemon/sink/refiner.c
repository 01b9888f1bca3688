#include "daemon/sink/refiner.h"

#include "common/binaries/jit.h"
#include "daemon/binaries/batch_unwinder.h"
#include "daemon/binaries/catalog.h"
#include "daemon/sink/heritage.h"
#include "daemon/sink/module_watch.h"

#include <sys/mman.h>

#define USER_STATE (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct refiner {
	const struct sink_config *config;
	uint64_t sideband_id;
	struct module_set *modules;
	struct task_table *tasks; /* as of the newest record */
	struct batch_unwinder *unwinder;
	struct address_space *no_space; /* for a task that the table does not know */
	struct heritage heritage;
	struct module_watch module_watch;
	struct buffer refined, made_up;
};

static void release_binary(__attribute__((unused)) void *context, struct module *module)
{
	binary_unref(module->binding);
}

static struct batch_unwinder *make_unwinder(const struct refiner *refiner)
{
	const struct sink_config *config = refiner->config;
	AUTO_FREE const struct perf_event_attr **attrs =
		xcalloc(config->event_count, sizeof(*attrs));

	for (size_t i = 0; i < config->event_count; i++)
		attrs[i] = &config->events[i].spec->attr;
	return batch_unwinder_new(refiner->tasks, attrs, config->event_count);
}

struct refiner *refiner_new(const struct sink_config *config, uint64_t sideband_id)
{
	struct refiner *refiner = NEW(struct refiner);

	refiner->config = config;
	refiner->sideband_id = sideband_id;
	refiner->modules = module_set_new(&(struct module_hooks){.unbind = release_binary});
	refiner->tasks = task_table_new(refiner->modules);
	refiner->heritage = (struct heritage){.config = config, .tasks = refiner->tasks};
	refiner->no_space = address_space_new(UINT64_MAX);
	return refiner;
}

void refiner_free(struct refiner *refiner)
{
	if (refiner->unwinder)
		batch_unwinder_free(refiner->unwinder);
	address_space_unref(refiner->no_space);
	task_table_free(refiner->tasks);
	module_set_free(refiner->modules);
	buffer_clear(&refiner->refined);
	buffer_clear(&refiner->made_up);
	free(refiner);
}

struct module_set *refiner_modules(const struct refiner *refiner)
{
	return refiner->modules;
}

struct perf_event_attr refined_attr(const struct sink_event *event)
{
	struct perf_event_attr attr = event->spec->attr;

	if (event->stacks != STACKS_DWARF)
		return attr;
	attr.sample_type = (attr.sample_type | PERF_SAMPLE_CALLCHAIN) & ~(uint64_t)USER_STATE;
	attr.sample_regs_user = 0;
	attr.sample_stack_user = 0;
	attr.exclude_callchain_user = 0;
	attr.sample_max_stack = 2 * STACK_DEPTH_MAX;
	return attr;
}

static void copy_fields(struct buffer *out, struct cursor *body, uint64_t size)
{
	struct cursor fields = cursor_slice(body, size);

	buffer_add(out, fields.at, fields.left);
}

/* Begins the sample's copy, up to its call chain, and gives what follows the chain. */
static struct cursor begin_copy(struct buffer *out, const struct perf_event_attr *attr,
				const struct perf_event_header *record, const struct sample *sample)
{
	struct cursor body = record_body(record);
	size_t words = (size_t)__builtin_popcountll(attr->sample_type & FIELDS_BEFORE_CHAIN);

	out->size = 0;
	compose_begin(out, PERF_RECORD_SAMPLE, record->misc);
	copy_fields(out, &body, words * sizeof(uint64_t) + sample->read_values.left);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		cursor_array(&body, 1 + sample->callchain_length, sizeof(uint64_t));
	return body;
}

static const struct perf_event_header *end_copy(struct buffer *out, struct cursor rest)
{
	buffer_add(out, rest.at, rest.left);
	compose_end(out, 0, NULL);
	return rest.failed || out->size > RECORD_SIZE_MAX ? NULL : (const void *)out->data;
}

static void skip_user_state(struct cursor *rest, const struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_REGS_USER && cursor_u64(rest))
		cursor_array(rest, (uint64_t)__builtin_popcountll(attr->sample_regs_user),
			     sizeof(uint64_t));
	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		uint64_t size = cursor_u64(rest);

		cursor_bytes(rest, size ? size + sizeof(uint64_t) : 0);
	}
}

static const struct perf_event_header *unwind(struct refiner *refiner,
					      const struct perf_event_attr *attr,
					      const struct perf_event_header *record,
					      const struct sample *sample, struct cursor upcoming)
{
	const struct process *process = task_table_find_process(refiner->tasks, sample->origin.pid);
	struct buffer *out = &refiner->refined;

	if (!refiner->unwinder)
		refiner->unwinder = make_unwinder(refiner);

	const struct call_chain *chain = batch_unwinder_walk(
		refiner->unwinder, sample, process ? process->space : refiner->no_space, upcoming);
	struct cursor rest = begin_copy(out, attr, record, sample);

	buffer_add_u64(out, chain->length);
	buffer_add(out, chain->entries, chain->length * sizeof(*chain->entries));
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		copy_fields(out, &rest,
			    (uint64_t)(sample->branches.at + sample->branches.left - rest.at));
	else if (attr->sample_type & PERF_SAMPLE_RAW)
		copy_fields(out, &rest, sizeof(uint32_t) + sample->raw.left);
	skip_user_state(&rest, attr);
	if (chain->truncated)
		refiner->config->totals->truncated++;
	return end_copy(out, rest);
}

static const struct perf_event_header *mark_truncated(struct refiner *refiner,
						      const struct perf_event_attr *attr,
						      const struct perf_event_header *record,
						      const struct sample *sample)
{
	struct buffer *out = &refiner->refined;
	struct cursor rest = begin_copy(out, attr, record, sample);

	buffer_add_u64(out, sample->callchain_length + 1);
	buffer_add(out, sample->callchain, sample->callchain_length * sizeof(*sample->callchain));
	buffer_add_u64(out, STACK_TRUNCATED_FRAME);
	refiner->config->totals->truncated++;
	return end_copy(out, rest);
}

const struct perf_event_header *refiner_sample(struct refiner *refiner,
					       const struct perf_event_header *record,
					       struct cursor upcoming)
{
	const struct sample_head *head = (const struct sample_head *)record;

	if (record->size < sizeof(*head) || head->id - 1 >= refiner->config->event_count)
		return NULL;

	const struct sink_event *event = &refiner->config->events[head->id - 1];
	const struct perf_event_attr *attr = &event->spec->attr;
	struct sample sample;

	if (event->stacks != STACKS_DWARF && event->stacks != STACKS_FP)
		return record;
	if (!sample_parse(attr, record, &sample))
		return NULL;
	if (event->stacks == STACKS_DWARF)
		return unwind(refiner, attr, record, &sample, upcoming);
	return call_chain_hit_limit(attr, &sample) ? mark_truncated(refiner, attr, record, &sample)
						   : record;
}

const struct perf_event_header *refiner_mapping(struct refiner *refiner,
						const struct perf_event_header *record,
						struct binary *binary)
{
	struct record_origin origin;
	struct mmap_record mmap;

	if (!mmap_record_parse(record, &mmap) ||
	    !record_parse_origin(&refiner->config->events[0].spec->attr, record, &origin)) {
		binary_unref(binary);
		return NULL;
	}
	if (binary)
		mmap.build_id = binary_identify(binary);
	/* It is no ELF file, or went with its process, so the process's map is what names its code.
	 */
	if (binary && mmap.protection & PROT_EXEC && jit_path_is_memfd(mmap.path) &&
	    (!mmap.build_id.size || binary_is_unreadable(binary))) {
		binary_unref(binary);
		binary = catalog_notice_jit_map(refiner->config->catalog, mmap.pid, 0);
		mmap.build_id = binary_identify(binary);
	}
	refiner->refined.size = 0;
	compose_mmap(&refiner->refined, &mmap, &origin);
	record = (const void *)refiner->refined.data;

	/* Read back, so that the module is the one that any later table finds for the record. */
	struct module *module = mmap_record_parse(record, &mmap)
					? task_table_map(refiner->tasks, &mmap, origin.time)
					: NULL;

	if (module && !module->binding)
		module->binding = binary;
	else
		binary_unref(binary);
	return module ? record : NULL;
}

bool refiner_sideband(struct refiner *refiner, const struct perf_event_header *record)
{
	/* An AUX record may belong to another file than its bytes, so files get their own. */
	return record->type != PERF_RECORD_AUX && record->type < RECORD_ATTR &&
	       record->size >= sizeof(*record) + sizeof(struct record_trailer) &&
	       task_table_apply(refiner->tasks, record, composed_time(record));
}

struct cursor refiner_sequel(struct refiner *refiner, const struct perf_event_header *record,
			     const struct clock_pair *now)
{
	refiner->made_up.size = 0;
	heritage_follow(&refiner->heritage, record, now, &refiner->made_up);
	return cursor_over(refiner->made_up.data, refiner->made_up.size);
}

struct cursor refiner_new_modules(struct refiner *refiner, const struct clock_pair *now)
{
	AUTO_CLEAR(buffer_clear) struct buffer found = {0};
	struct record_origin origin = {.id = refiner->sideband_id, .time = now->time, .pid = -1};
	struct mmap_record mmap;

	refiner->made_up.size = 0;
	module_watch_look(&refiner->module_watch, task_table_kernel(refiner->tasks), now, &origin,
			  &found);
	for (struct cursor rest = cursor_over(found.data, found.size); rest.left;) {
		const struct perf_event_header *record = records_next(&rest);

		mmap_record_parse(record, &mmap);
		record =
			refiner_mapping(refiner, record,
					catalog_notice_mapping(refiner->config->catalog, &mmap, 0));
		if (record)
			buffer_add(&refiner->made_up, record, record->size);
	}
	return cursor_over(refiner->made_up.data, refiner->made_up.size);
}
