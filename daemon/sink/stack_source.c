#include "daemon/sink/stack_source.h"

#include "common/unwind/architecture.h"
#include "daemon/binaries/batch_unwinder.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/stacks/jit_stubs.h"
#include "daemon/stacks/stack_reader.h"

#define USER_STATE (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
/* A record's size has 16 bits. The kernel trims the stack further to fit the other fields. */
#define STACK_SIZE_MAX 65528

void stack_context_clear(struct stack_context *context)
{
	unwind_ahead_free(context->ahead);
	VECTOR_CLEAR(&context->pieces.windows);
	batch_unwinder_free(context->unwinder);
	address_space_unref(context->no_space);
	jit_stubs_free(context->jit_stubs);
	runtimes_free(context->runtimes);
	buffer_clear(&context->preceding);
	buffer_clear(&context->callchain);
}

static struct error *request_callchain(struct perf_event_attr *attr,
				       __attribute__((unused))
				       const struct session_options *options)
{
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	/* Newer kernels take a chain with kernel frames as tracing the kernel. */
	attr->exclude_callchain_kernel |= attr->exclude_kernel;
	return NULL;
}

/* The kernel's own chain of user frames leads from Go's system stack back to the goroutine. */
static struct error *request_unwind_state(struct perf_event_attr *attr,
					  const struct session_options *options)
{
	const struct architecture *architecture = architecture_native();

	if (!architecture)
		return error_hint(error_new(ERROR_UNSUPPORTED,
					    "Stacks can't be unwound on this architecture."),
				  "Use --stacks fp.");
	attr->sample_type |= USER_STATE;
	attr->sample_regs_user = architecture->dwarf_mask;
	attr->sample_stack_user = (uint32_t)MIN(ALIGN_UP(options->stack_size, 8), STACK_SIZE_MAX);
	return request_callchain(attr, options);
}

static struct error *request_raw_state(struct perf_event_attr *attr,
				       const struct session_options *options)
{
	TRY(request_unwind_state(attr, options));
	attr->sample_regs_user = architecture_native()->raw_mask;
	attr->exclude_callchain_user = 1;
	return NULL;
}

void stack_context_count_cut(struct stack_context *context, enum cut_reason reason)
{
	context->totals->truncated++;
	context->totals->cut_reasons[reason]++;
	context->last_cut = reason;
}

/* The kernel gives no sign that it has stopped at its depth limit. */
static bool mark_if_truncated(struct stack_context *context, const struct sample *sample,
			      __attribute__((unused)) struct cursor upcoming,
			      struct stack_replacement *ret)
{
	struct buffer *callchain = &context->callchain;

	if (!call_chain_hit_limit(context->attrs[sample->origin.id - 1], sample))
		return false;
	callchain->size = 0;
	buffer_add(callchain, sample->callchain, sample->callchain_length * sizeof(uint64_t));
	buffer_add_u64(callchain, STACK_TRUNCATED_FRAME);
	*ret = (struct stack_replacement){.callchain = (const uint64_t *)callchain->data,
					  .callchain_length = sample->callchain_length + 1};
	stack_context_count_cut(context, CUT_DEPTH);
	return true;
}

static const struct unwind_rule *find_generated(void *argument, const struct unwinder *walk,
						const struct sample *sample, size_t depth)
{
	struct stack_context *context = argument;
	const struct unwind_rule *rule =
		context->runtimes ? runtimes_find_rule(context->runtimes, walk, sample, depth)
				  : NULL;
	const struct process *process =
		rule ? NULL : task_table_find_process(context->tasks, sample->origin.pid);

	if (!process)
		return rule;
	if (!context->jit_stubs)
		context->jit_stubs = jit_stubs_new();
	return jit_stubs_find(context->jit_stubs, process, unwinder_frame(walk, depth).ip);
}

static const struct stack_extras *find_extras(void *argument, const struct sample *sample)
{
	struct stack_context *context = argument;

	if (!context->stack_reader)
		return NULL;
	return stack_reader_find(context->stack_reader, &sample->origin,
				 unwinder_frame(batch_unwinder_walker(context->unwinder), 0).sp,
				 &context->pieces);
}

/* Whether another thread has already made the very walk that this one would. */
static bool has_early_walk(const struct stack_context *context, const struct process *process)
{
	const struct early_walk *early = context->early;

	return early && process && early->code_version == process->space->code_version &&
	       (early->has_frames || !context->runtimes ||
		!runtimes_are_in(context->runtimes, process));
}

static bool unwind(struct stack_context *context, const struct sample *sample,
		   struct cursor upcoming, struct stack_replacement *ret)
{
	const struct process *process = task_table_find_process(context->tasks, sample->origin.pid);

	if (!context->unwinder) {
		context->unwinder =
			batch_unwinder_new(context->tasks, context->attrs, context->event_count);
		context->no_space = address_space_new(UINT64_MAX);
		unwinder_set_hooks(batch_unwinder_walker(context->unwinder),
				   &(struct unwinder_hooks){.find_generated = find_generated,
							    .find_extras = find_extras,
							    .context = context});
	}
	if (upcoming.left)
		sample_prefetch((const void *)upcoming.at);
	if (context->stack_reader)
		stack_reader_advance(
			context->stack_reader,
			MIN(sample->origin.time, unwind_ahead_earliest(context->ahead)));

	const struct call_chain *chain =
		has_early_walk(context, process)
			? unwinder_restore(batch_unwinder_walker(context->unwinder), sample,
					   context->early->saved)
			: batch_unwinder_walk(context->unwinder, sample,
					      process ? process->space : context->no_space,
					      upcoming);
	struct cursor entries = cursor_over(chain->entries, chain->length * sizeof(uint64_t));

	if (context->runtimes)
		entries = runtimes_add_frames(context->runtimes, sample, context->captured,
					      batch_unwinder_walker(context->unwinder), chain,
					      &context->preceding);
	*ret = (struct stack_replacement){.callchain = (const uint64_t *)entries.at,
					  .callchain_length = entries.left / sizeof(uint64_t)};
	if (chain->truncated)
		stack_context_count_cut(context, chain->cut_reason);
	return true;
}

static void describe_unwound(struct perf_event_attr *attr)
{
	attr->sample_type = (attr->sample_type | PERF_SAMPLE_CALLCHAIN) & ~(uint64_t)USER_STATE;
	attr->sample_regs_user = 0;
	attr->sample_stack_user = 0;
	attr->sample_max_stack = 2 * STACK_DEPTH_MAX;
}

static const struct stack_source sources[] = {
	[STACKS_NONE] = {.record_bytes = 128},
	[STACKS_FP] = {.request = request_callchain,
		       .record_bytes = 512,
		       .rewrite = mark_if_truncated},
	[STACKS_DWARF] = {.request = request_unwind_state,
			  .record_bytes = 512,
			  .unwound_by_sink = true,
			  .has_language_frames = true,
			  .trims_arguments = true,
			  .rewrite = unwind,
			  .describe = describe_unwound},
	[STACKS_RAW] = {.request = request_raw_state,
			.record_bytes = 512,
			.unwound_by_reader = true},
};

const struct stack_source *stack_source_for(enum stacks_mode mode)
{
	return &sources[mode];
}
