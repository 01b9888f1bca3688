#include "client/digest/condenser.h"

#include "common/base/word_hash.h"

#define PART_BYTES_PER_RECORD 64
/* A chain's end tells whether it is truncated. */
#define CHAIN_END_WORDS 2

/* A table of every group would cost more in cache misses than its rare hits save. */
#define RECENT_BITS 15

struct recent_group {
	uint64_t hash;
	uint32_t item;	     /* its offset in the digest, plus 1 */
	uint32_t occurrence; /* its last: the index plus 1 */
};

enum subject { SUBJECT_THREAD = 1, SUBJECT_PROCESS, SUBJECT_CGROUP };

static bool can_repeat(const struct perf_event_attr *attr)
{
	return !(attr->sample_type &
		 (PERF_SAMPLE_READ | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK));
}

bool condenser_suits(const struct perfdata_info *info)
{
	VECTOR_EACH(event, &info->events)
		if (!can_repeat(&(*event)->attr))
			return false;
	return !info->pipe && !info->aux_type;
}

void condenser_clear(struct condenser *condenser)
{
	buffer_clear(&condenser->digest);
	VECTOR_CLEAR(&condenser->occurrences);
	free(condenser->recent);
	flat_map_clear(&condenser->changes);
}

void condenser_begin(struct condenser *condenser, struct condenser file)
{
	/* Memory that is used again costs no page faults. */
	file.digest = condenser->digest;
	file.occurrences = condenser->occurrences;
	file.recent = condenser->recent ?: xcalloc(1 << RECENT_BITS, sizeof(*file.recent));
	flat_map_clear(&condenser->changes);
	*condenser = file;
}

static uint64_t key_of(enum subject subject, uint64_t id)
{
	return id << 2 | subject;
}

/* The lowest bit is set for a task that has exited, which the table forgets at some later EXIT. */
static void note_change(struct condenser *condenser, enum subject subject, uint64_t id, bool exited)
{
	uint64_t key = key_of(subject, id);

	flat_map_put(&condenser->changes, key, condenser->records << 1 | exited);
}

static uint64_t last_change(const struct condenser *condenser, enum subject subject, uint64_t id)
{
	uint64_t change = flat_map_get(&condenser->changes, key_of(subject, id));

	return MAX(change >> 1, change & 1 ? condenser->last_exit : 0);
}

static bool has_exited(const struct condenser *condenser, enum subject subject, uint32_t id)
{
	return flat_map_get(&condenser->changes, key_of(subject, id)) & 1;
}

/* A process is named after its first thread, so what happens to that concerns all of them. */
static void note_task_change(struct condenser *condenser, const struct perf_event_header *record)
{
	bool is_exit = record->type == PERF_RECORD_EXIT, is_fork = record->type == PERF_RECORD_FORK;
	bool is_comm = record->type == PERF_RECORD_COMM;
	bool begins = is_fork || (is_comm && record->misc & PERF_RECORD_MISC_COMM_EXEC);
	struct cursor body = record_body(record);
	uint32_t pid = cursor_u32(&body), tid = cursor_u32(&body);

	if (is_exit || is_fork)
		tid = cursor_u32(&body);
	if (is_exit)
		condenser->last_exit = condenser->records;
	note_change(condenser, SUBJECT_THREAD, tid,
		    is_exit || (!begins && has_exited(condenser, SUBJECT_THREAD, tid)));
	if (pid == tid || !(is_exit || is_fork || (is_comm && !begins)))
		note_change(condenser, SUBJECT_PROCESS, pid,
			    is_exit || (!begins && has_exited(condenser, SUBJECT_PROCESS, pid)));
}

static void note_record(struct condenser *condenser, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);

	condenser->records++;
	switch (record->type) {
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		break;
	case PERF_RECORD_CGROUP:
		note_change(condenser, SUBJECT_CGROUP, cursor_u64(&body), false);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
			condenser->last_global_change = condenser->records;
		else
			note_task_change(condenser, record);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		note_task_change(condenser, record);
		break;
	default:
		condenser->last_global_change = condenser->records;
	}
}

/* The last record that may have changed what the sample's ids and addresses mean. */
static uint64_t epoch_of(const struct condenser *condenser, const struct sample *data)
{
	const struct record_origin *origin = &data->origin;

	/* The process of a task that is nearly gone is not known from its sample. */
	if (origin->pid < 0 || (origin->tid <= 0 && origin->pid != origin->tid))
		return condenser->records;

	uint64_t thread = last_change(condenser, SUBJECT_THREAD, (uint32_t)origin->tid);
	uint64_t process = last_change(condenser, SUBJECT_PROCESS, (uint32_t)origin->pid);
	uint64_t cgroup = data->cgroup ? last_change(condenser, SUBJECT_CGROUP, data->cgroup) : 0;

	return MAX(MAX(thread, process), MAX(cgroup, condenser->last_global_change));
}

/* Of the call chain and all that follows it. */
static uint64_t hash_contents(const struct condenser *condenser,
			      const struct perf_event_header *record, const struct sample *data)
{
	size_t start = data->spans.callchain.start / sizeof(uint64_t);
	uint64_t ip = data->ip;

	if (!condenser->grouping->by_stack && data->origin.pid &&
	    perfdata_reader_info(condenser->reader)->notes.size) {
		if (data->callchain_length > CHAIN_END_WORDS)
			start = data->spans.callchain.end / sizeof(uint64_t) - CHAIN_END_WORDS;
		ip = 0;
	}
	return hash_add(hash_words((const uint64_t *)record + start,
				   record->size / sizeof(uint64_t) - start),
			ip);
}

/* Gives a hash of what the sample's time means. False for a wait that lies in several buckets. */
static bool hash_time(const struct condenser *condenser, uint64_t time,
		      const struct recorded_wait *wait, uint64_t *ret)
{
	const struct planned_file *planned = condenser->planned;
	const struct grouping *grouping = condenser->grouping;
	uint64_t bucket = 0, clock_steps = 0;

	if (grouping->step && time) {
		struct interval span = wait->state ? wait->span : (struct interval){time, time};
		uint64_t steady = plan_time(condenser->plan, planned, span.from);

		bucket = grouping_bucket(grouping, steady);
		if (span.to > span.from &&
		    bucket != grouping_bucket(grouping, steady + (span.to - span.from - 1)))
			return false;
	}
	if (planned->clock.count)
		clock_steps = (uint64_t)file_clock_segment(&planned->clock, time)->later_steps;
	*ret = hash_add(bucket, clock_steps) + 2ULL * (time <= planned->repeated_until) + !time;
	return true;
}

static void extend(struct condenser *condenser, uint64_t from, uint64_t to)
{
	struct interval *extent = &condenser->extent;

	*extent = (struct interval){extent->to ? MIN(extent->from, from) : from,
				    MAX(extent->to, MAX(to, 1))};
}

static void add_record(struct condenser *condenser, const struct perfdata_record *record)
{
	VECTOR_PUSH(&condenser->occurrences, (struct occurrence){.time = record->time});
	digest_add_record(&condenser->digest, record);
}

static void settle(struct condenser *condenser, struct pending_sample *pending)
{
	if (!pending->item)
		return;

	struct digest_group *group = (void *)(condenser->digest.data + pending->item - 1);

	tally_add(&group->tally, &pending->tally);
	group->last_occurrence = MAX(group->last_occurrence, pending->occurrence);
	group->last_time = condenser->occurrences.items[group->last_occurrence].time;
	pending->item = 0;
}

static void add_to_group(struct condenser *condenser, const struct perfdata_record *record,
			 uint64_t hash, const struct tally *tally)
{
	struct recent_group *recent = &condenser->recent[hash >> (64 - RECENT_BITS)];
	uint32_t index = (uint32_t)condenser->occurrences.count;
	bool may_join = tally->sum <= UINT32_MAX && record->time >= condenser->latest;
	bool joins = may_join && recent->hash == hash && recent->item;

	condenser->latest = MAX(condenser->latest, record->time);
	VECTOR_PUSH(&condenser->occurrences,
		    (struct occurrence){record->time, joins ? recent->occurrence : 0,
					(uint32_t)tally->sum});
	if (joins) {
		struct pending_sample *pending =
			&condenser->pending[condenser->pending_count++ %
					    ARRAY_SIZE(condenser->pending)];
		const struct digest_group *group =
			(const void *)(condenser->digest.data + recent->item - 1);

		__builtin_prefetch(&group->last_time, true);
		__builtin_prefetch(&group->last_occurrence, true);
		settle(condenser, pending);
		*pending = (struct pending_sample){recent->item, index, *tally};
		recent->occurrence = index + 1;
		return;
	}

	struct digest_group first = {
		.record = {DIGEST_GROUP, (uint32_t)record->event->index, record->time,
			   record->offset},
		.last_time = record->time,
		.tally = *tally,
		.last_occurrence = index,
	};

	if (may_join)
		*recent = (struct recent_group){hash, (uint32_t)condenser->digest.size + 1,
						index + 1};
	digest_add_group(&condenser->digest, &first, record->header);
}

/* False for one that must stay as it is. */
static bool add_sample(struct condenser *condenser, const struct perfdata_record *record)
{
	const struct perfdata_event *event = record->event;
	struct recorded_wait wait;
	struct sample data;
	uint64_t when;

	if (!can_repeat(&event->attr) || !sample_of_record(record, &data) ||
	    data.origin.time != record->time)
		return false;

	bool is_wait = event_is_wait(event->name, &event->attr);
	struct wait_slice slice = wait_slice_of(record->time, data.period, data.address);
	uint64_t start = slice.end - (slice.estimate ? 0 : MIN(slice.length, slice.end));

	extend(condenser, is_wait ? start : record->time, record->time);

	bool in_range =
		planned_file_clip(condenser->planned, event->name, &event->attr, &data, &wait);

	if (!in_range)
		wait.state = WAIT_UNKNOWN;
	if (!hash_time(condenser, record->time, &wait, &when))
		return false;

	struct tally tally = tally_of_clipped(&data, &wait);
	uint64_t cpu = condenser->grouping->by_cpu ? (uint32_t)data.origin.cpu : 0;
	uint64_t hash = HASH_WORDS(
		hash_contents(condenser, record->header, &data), when,
		(uint64_t)(uint32_t)data.origin.pid << 32 | (uint32_t)data.origin.tid,
		epoch_of(condenser, &data),
		event->index << 32 | (uint64_t)data.misc << 1 | in_range, cpu,
		is_wait ? data.address & (WAIT_STATE_MASK | WAIT_ESTIMATE_BIT) : data.address);

	add_to_group(condenser, record, hash, &tally);
	return true;
}

void condenser_run(struct condenser *condenser)
{
	condenser->digest.size = condenser->occurrences.count = 0;
	memset(condenser->recent, 0, sizeof(*condenser->recent) << RECENT_BITS);
	while (condenser->occurrences.count < condenser->part_records &&
	       condenser->digest.size < condenser->part_records * PART_BYTES_PER_RECORD) {
		const struct perfdata_record *record = perfdata_reader_next(condenser->reader);

		if (!record) {
			condenser->ended = true;
			break;
		}
		switch (record->header->type) {
		case PERF_RECORD_SAMPLE:
			if (!add_sample(condenser, record))
				add_record(condenser, record);
			break;
		case PERF_RECORD_SWITCH:
		case PERF_RECORD_SWITCH_CPU_WIDE:
			break;
		default:
			note_record(condenser, record->header);
			add_record(condenser, record);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(condenser->pending); i++)
		settle(condenser, &condenser->pending[i]);
}
