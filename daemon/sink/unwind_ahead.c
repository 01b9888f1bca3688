#include "daemon/sink/unwind_ahead.h"

#include "common/base/units.h"
#include "common/perfdata/compose.h"
#include "common/unwind/unwinder.h"
#include "daemon/binaries/binary_rules.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/stacks/stack_reader.h"

/* A job should take far longer than waking a thread, yet a new mapping should spoil few walks. */
#define JOB_SAMPLES 128
#define JOB_BYTES MIB
#define JOBS_PER_THREAD 4
#define KNOWN_RULES 16384
#define NOT_WALKED SIZE_MAX

struct pending_sample {
	const struct perf_event_header *record;
	const struct perf_event_attr *attr;
	struct address_space *space; /* a reference */
	bool keeps_frames;
	size_t saved; /* in its job's `saved`, or NOT_WALKED */
};

struct walk_job {
	struct job job;
	struct unwind_ahead *ahead;
	VECTOR(struct pending_sample) samples;
	struct buffer saved;
	uint64_t earliest;
};

/* Unlike the unwinder's own cache, it serves all processes. It spares the catalog's lock. */
struct known_rule {
	uint64_t binary, key;
	const struct unwind_rule *rule;
};

/* One thread's. */
struct walker {
	struct unwinder *unwinder;
	struct stack_reader *stack_reader;
	struct found_pieces pieces;
	bool gave_up; /* on the walk in progress */
	struct known_rule rules[KNOWN_RULES];
};

struct unwind_ahead {
	struct pool *pool;
	const struct task_table *tasks;
	struct stack_reader *stack_reader;
	struct runtimes *runtimes;
	struct flat_map attrs;	 /* by id */
	struct walker **walkers; /* by thread; each is made when it is first needed */

	VECTOR(struct cursor) offered; /* that no job has yet, oldest first */
	/*
	 * A ring of jobs. It is kept full while anything is offered, so no record is ever given to
	 * a job after the sink has passed it.
	 */
	struct walk_job *jobs;
	size_t capacity, first, count;
	size_t taken; /* of the first job's samples */
	uint64_t earliest;
	struct early_walk result;
};

static const struct unwind_rule unknown_rule = {.kind = RULE_UNKNOWN};

static const struct unwind_rule *find_rule(void *context, struct module *module, uint64_t key)
{
	struct walker *walker = context;
	struct binary *binary = module->binding;
	uint64_t serial = binary ? binary_rules_serial(binary) : 0;
	struct known_rule *known = &walker->rules[hash_u64(hash_u64(serial) + key) % KNOWN_RULES];
	bool fetch;

	if (!known->rule || known->binary != serial || known->key != key)
		*known = (struct known_rule){serial, key,
					     binary ? binary_find_rule(binary, key, &fetch) : NULL};
	walker->gave_up |= !known->rule;
	return known->rule;
}

static const struct unwind_rule *give_up(void *context,
					 __attribute__((unused)) const struct unwinder *unwinder,
					 __attribute__((unused)) const struct sample *sample,
					 __attribute__((unused)) size_t depth)
{
	((struct walker *)context)->gave_up = true;
	return &unknown_rule;
}

static const struct stack_extras *find_extras(void *context, const struct sample *sample)
{
	struct walker *walker = context;

	if (!walker->stack_reader)
		return NULL;
	return stack_reader_find(walker->stack_reader, &sample->origin,
				 unwinder_frame(walker->unwinder, 0).sp, &walker->pieces);
}

static struct walker *walker_new(struct stack_reader *stack_reader)
{
	struct walker *walker = NEW(struct walker);

	walker->stack_reader = stack_reader;
	walker->unwinder =
		unwinder_new(architecture_native(), &(struct rule_source){find_rule, walker});
	unwinder_set_hooks(walker->unwinder, &(struct unwinder_hooks){.find_generated = give_up,
								      .find_extras = find_extras,
								      .context = walker});
	return walker;
}

static void walker_free(struct walker *walker)
{
	if (!walker)
		return;
	unwinder_free(walker->unwinder);
	VECTOR_CLEAR(&walker->pieces.windows);
	free(walker);
}

static void walk_samples(struct job *base, unsigned thread)
{
	struct walk_job *job = (struct walk_job *)base;
	struct walker **slot = &job->ahead->walkers[thread];
	struct walker *walker = *slot ?: (*slot = walker_new(job->ahead->stack_reader));
	struct sample sample;

	VECTOR_EACH(pending, &job->samples) {
		if (pending != VECTOR_LAST(&job->samples))
			sample_prefetch(pending[1].record);
		if (!sample_parse(pending->attr, pending->record, &sample))
			continue;
		walker->gave_up = false;
		unwinder_walk(walker->unwinder, pending->attr, &sample, pending->space);
		if (walker->gave_up)
			continue;
		pending->saved = job->saved.size;
		unwinder_save(walker->unwinder, pending->keeps_frames, &job->saved);
	}
}

struct unwind_ahead *unwind_ahead_new(struct pool *pool, const struct task_table *tasks,
				      struct stack_reader *stack_reader, struct runtimes *runtimes)
{
	struct unwind_ahead *ahead = NEW(struct unwind_ahead);
	size_t capacity = (size_t)JOBS_PER_THREAD * pool_size(pool);

	*ahead = (struct unwind_ahead){
		.pool = pool,
		.tasks = tasks,
		.stack_reader = stack_reader,
		.runtimes = runtimes,
		.walkers = xcalloc(pool_size(pool), sizeof(struct walker *)),
		.jobs = xcalloc(capacity, sizeof(*ahead->jobs)),
		.capacity = capacity,
		.earliest = UINT64_MAX,
	};
	for (size_t i = 0; i < capacity; i++)
		ahead->jobs[i] = (struct walk_job){.job.run = walk_samples, .ahead = ahead};
	return ahead;
}

static struct walk_job *job_at(const struct unwind_ahead *ahead, size_t index)
{
	return &ahead->jobs[(ahead->first + index) % ahead->capacity];
}

void unwind_ahead_free(struct unwind_ahead *ahead)
{
	if (!ahead)
		return;
	/* Every sample has been taken, so no job is running and no space is held. */
	for (size_t i = 0; i < ahead->capacity; i++) {
		VECTOR_CLEAR(&ahead->jobs[i].samples);
		buffer_clear(&ahead->jobs[i].saved);
	}
	for (size_t i = 0; i < pool_size(ahead->pool); i++)
		walker_free(ahead->walkers[i]);
	flat_map_clear(&ahead->attrs);
	VECTOR_CLEAR(&ahead->offered);
	free(ahead->walkers);
	free(ahead->jobs);
	free(ahead);
}

void unwind_ahead_add_event(struct unwind_ahead *ahead, uint64_t id,
			    const struct perf_event_attr *attr)
{
	flat_map_put_pointer(&ahead->attrs, id, (void *)attr);
}

/* NULL when nothing is left. */
static const struct perf_event_header *next_offered(struct unwind_ahead *ahead)
{
	struct cursor *spans = ahead->offered.items;

	if (!ahead->offered.count)
		return NULL;

	const struct perf_event_header *record = records_next(spans);

	if (!spans->left)
		memmove(spans, spans + 1, --ahead->offered.count * sizeof(*spans));
	return record;
}

/* False for a record that is no sample to unwind, or whose process has not been heard of yet. */
static bool add_sample(struct walk_job *job, const struct perf_event_header *record)
{
	const struct unwind_ahead *ahead = job->ahead;
	const struct sample_head *head = (const struct sample_head *)record;

	if (record->type != PERF_RECORD_SAMPLE || record->size < sizeof(*head))
		return false;

	const struct perf_event_attr *attr = flat_map_get_pointer(&ahead->attrs, head->id);
	const struct process *process =
		attr ? task_table_find_process(ahead->tasks, head->pid) : NULL;

	if (!process)
		return false;
	VECTOR_PUSH(&job->samples,
		    (struct pending_sample){record, attr, address_space_ref(process->space),
					    ahead->runtimes &&
						    runtimes_are_in(ahead->runtimes, process),
					    NOT_WALKED});
	job->earliest = MIN(job->earliest, head->time);
	return true;
}

static void fill_ring(struct unwind_ahead *ahead)
{
	while (ahead->offered.count && ahead->count < ahead->capacity) {
		struct walk_job *job = job_at(ahead, ahead->count);
		const struct perf_event_header *record;

		job->samples.count = job->saved.size = 0;
		job->earliest = UINT64_MAX;
		for (size_t bytes = 0; job->samples.count < JOB_SAMPLES && bytes < JOB_BYTES &&
				       (record = next_offered(ahead));)
			bytes += add_sample(job, record) ? record->size : 0;
		if (!job->samples.count)
			break;
		ahead->count++;
		pool_submit(ahead->pool, &job->job);
	}
	ahead->earliest = UINT64_MAX;
	for (size_t i = 0; i < ahead->count; i++)
		ahead->earliest = MIN(ahead->earliest, job_at(ahead, i)->earliest);
}

/* The last walk of the first job stays valid until the next call, so the job is dropped only then.
 */
static void drop_spent_job(struct unwind_ahead *ahead)
{
	if (!ahead->count || ahead->taken < job_at(ahead, 0)->samples.count)
		return;
	ahead->first = (ahead->first + 1) % ahead->capacity;
	ahead->count--;
	ahead->taken = 0;
	fill_ring(ahead);
}

void unwind_ahead_offer(struct unwind_ahead *ahead, struct cursor records)
{
	if (!records.left || !ahead->attrs.count)
		return;
	VECTOR_PUSH(&ahead->offered, records);
	fill_ring(ahead);
}

const struct early_walk *unwind_ahead_take(struct unwind_ahead *ahead,
					   const struct perf_event_header *record)
{
	if (!ahead)
		return NULL;
	drop_spent_job(ahead);

	struct walk_job *job = job_at(ahead, 0);

	if (!ahead->count || job->samples.items[ahead->taken].record != record)
		return NULL;
	if (!ahead->taken)
		pool_wait(ahead->pool, &job->job);

	struct pending_sample *pending = &job->samples.items[ahead->taken++];

	ahead->result = (struct early_walk){.code_version = pending->space->code_version,
					    .has_frames = pending->keeps_frames};
	address_space_unref(pending->space);
	if (pending->saved == NOT_WALKED)
		return NULL;
	ahead->result.saved = job->saved.data + pending->saved;
	return &ahead->result;
}

uint64_t unwind_ahead_earliest(const struct unwind_ahead *ahead)
{
	return ahead ? ahead->earliest : UINT64_MAX;
}
