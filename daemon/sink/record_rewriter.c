#include "daemon/sink/record_rewriter.h"

#include "common/binaries/jit.h"
#include "daemon/binaries/batch_unwinder.h"
#include "daemon/binaries/catalog.h"
#include "daemon/sink/jit_fork.h"
#include "daemon/sink/module_watch.h"

#include <sys/mman.h>

#define USER_STATE (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct record_rewriter {
	const struct sink_config *config;
	uint64_t sideband_id;
	struct module_set *modules;
	struct task_table *tasks; /* as of the newest record */
	struct batch_unwinder *unwinder;
	struct address_space *no_space; /* for a task that the table does not know */
	struct jit_fork jit_fork;
	struct module_watch module_watch;
	struct buffer rewritten, made_up;
};

static void release_binary(__attribute__((unused)) void *context, struct module *module)
{
	binary_unref(module->binding);
}

static struct batch_unwinder *make_unwinder(const struct record_rewriter *rewriter)
{
	const struct sink_config *config = rewriter->config;
	AUTO_FREE const struct perf_event_attr **attrs =
		xcalloc(config->event_count, sizeof(*attrs));

	for (size_t i = 0; i < config->event_count; i++)
		attrs[i] = &config->events[i].spec->attr;
	return batch_unwinder_new(rewriter->tasks, attrs, config->event_count);
}

struct record_rewriter *record_rewriter_new(const struct sink_config *config, uint64_t sideband_id)
{
	struct record_rewriter *rewriter = NEW(struct record_rewriter);

	rewriter->config = config;
	rewriter->sideband_id = sideband_id;
	rewriter->modules = module_set_new(&(struct module_hooks){.unbind = release_binary});
	rewriter->tasks = task_table_new(rewriter->modules);
	rewriter->jit_fork = (struct jit_fork){.config = config, .tasks = rewriter->tasks};
	rewriter->no_space = address_space_new(UINT64_MAX);
	return rewriter;
}

void record_rewriter_free(struct record_rewriter *rewriter)
{
	if (rewriter->unwinder)
		batch_unwinder_free(rewriter->unwinder);
	address_space_unref(rewriter->no_space);
	task_table_free(rewriter->tasks);
	module_set_free(rewriter->modules);
	buffer_clear(&rewriter->rewritten);
	buffer_clear(&rewriter->made_up);
	free(rewriter);
}

struct module_set *record_rewriter_modules(const struct record_rewriter *rewriter)
{
	return rewriter->modules;
}

struct perf_event_attr rewritten_attr(const struct sink_event *event)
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

static const struct perf_event_header *unwind(struct record_rewriter *rewriter,
					      const struct perf_event_attr *attr,
					      const struct perf_event_header *record,
					      const struct sample *sample, struct cursor upcoming)
{
	const struct process *process = task_table_find_process(rewriter->tasks, sample->origin.pid);
	struct buffer *out = &rewriter->rewritten;

	if (!rewriter->unwinder)
		rewriter->unwinder = make_unwinder(rewriter);

	const struct call_chain *chain = batch_unwinder_walk(
		rewriter->unwinder, sample, process ? process->space : rewriter->no_space, upcoming);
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
		rewriter->config->totals->truncated++;
	return end_copy(out, rest);
}

static const struct perf_event_header *mark_truncated(struct record_rewriter *rewriter,
						      const struct perf_event_attr *attr,
						      const struct perf_event_header *record,
						      const struct sample *sample)
{
	struct buffer *out = &rewriter->rewritten;
	struct cursor rest = begin_copy(out, attr, record, sample);

	buffer_add_u64(out, sample->callchain_length + 1);
	buffer_add(out, sample->callchain, sample->callchain_length * sizeof(*sample->callchain));
	buffer_add_u64(out, STACK_TRUNCATED_FRAME);
	rewriter->config->totals->truncated++;
	return end_copy(out, rest);
}

const struct perf_event_header *record_rewriter_sample(struct record_rewriter *rewriter,
					       const struct perf_event_header *record,
					       struct cursor upcoming)
{
	const struct sample_head *head = (const struct sample_head *)record;

	if (record->size < sizeof(*head) || head->id - 1 >= rewriter->config->event_count)
		return NULL;

	const struct sink_event *event = &rewriter->config->events[head->id - 1];
	const struct perf_event_attr *attr = &event->spec->attr;
	struct sample sample;

	if (event->stacks != STACKS_DWARF && event->stacks != STACKS_FP)
		return record;
	if (!sample_parse(attr, record, &sample))
		return NULL;
	if (event->stacks == STACKS_DWARF)
		return unwind(rewriter, attr, record, &sample, upcoming);
	return call_chain_hit_limit(attr, &sample) ? mark_truncated(rewriter, attr, record, &sample)
						   : record;
}

const struct perf_event_header *record_rewriter_mapping(struct record_rewriter *rewriter,
						const struct perf_event_header *record,
						struct binary *binary)
{
	struct record_origin origin;
	struct mmap_record mmap;

	if (!mmap_record_parse(record, &mmap) ||
	    !record_parse_origin(&rewriter->config->events[0].spec->attr, record, &origin)) {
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
		binary = catalog_notice_jit_map(rewriter->config->catalog, mmap.pid, 0);
		mmap.build_id = binary_identify(binary);
	}
	rewriter->rewritten.size = 0;
	compose_mmap(&rewriter->rewritten, &mmap, &origin);
	record = (const void *)rewriter->rewritten.data;

	/* Read back, so that the module is the one that any later table finds for the record. */
	struct module *module = mmap_record_parse(record, &mmap)
					? task_table_map(rewriter->tasks, &mmap, origin.time)
					: NULL;

	if (module && !module->binding)
		module->binding = binary;
	else
		binary_unref(binary);
	return module ? record : NULL;
}

bool record_rewriter_sideband(struct record_rewriter *rewriter, const struct perf_event_header *record)
{
	/* An AUX record may belong to another file than its bytes, so files get their own. */
	return record->type != PERF_RECORD_AUX && record->type < RECORD_ATTR &&
	       record->size >= sizeof(*record) + sizeof(struct record_trailer) &&
	       task_table_apply(rewriter->tasks, record, composed_time(record));
}

struct cursor record_rewriter_sequel(struct record_rewriter *rewriter, const struct perf_event_header *record,
			     const struct clock_pair *now)
{
	rewriter->made_up.size = 0;
	jit_fork_follow(&rewriter->jit_fork, record, now, &rewriter->made_up);
	return cursor_over(rewriter->made_up.data, rewriter->made_up.size);
}

struct cursor record_rewriter_new_modules(struct record_rewriter *rewriter, const struct clock_pair *now)
{
	AUTO_CLEAR(buffer_clear) struct buffer found = {0};
	struct record_origin origin = {.id = rewriter->sideband_id, .time = now->time, .pid = -1};
	struct mmap_record mmap;

	rewriter->made_up.size = 0;
	module_watch_look(&rewriter->module_watch, task_table_kernel(rewriter->tasks), now, &origin,
			  &found);
	for (struct cursor rest = cursor_over(found.data, found.size); rest.left;) {
		const struct perf_event_header *record = records_next(&rest);

		mmap_record_parse(record, &mmap);
		record =
			record_rewriter_mapping(rewriter, record,
					catalog_notice_mapping(rewriter->config->catalog, &mmap, 0));
		if (record)
			buffer_add(&rewriter->made_up, record, record->size);
	}
	return cursor_over(rewriter->made_up.data, rewriter->made_up.size);
}
