/*
 * Waits without BPF. The kernel takes a stack at every switch, and the selection is made here.
 * A thread's records come in this order:
 *
 *   a sample       its stack; from sched_switch also its state
 *   SWITCH, out    the wait begins
 *   sched_wakeup   it becomes runnable
 *   SWITCH, in     the wait ends
 *
 * With fewer privileges, only the SWITCH records are there.
 */
#include "daemon/waits/sleeper.h"
#include "daemon/waits/source.h"
#include "daemon/waits/thread_status.h"

/* sched_switch's prev_state. */
#define REPORTED_STATES 0xff
#define REPORTED_UNINTERRUPTIBLE 0x2

#define COST_LIMIT                                                                                 \
	"Each context switch then takes a stack, which costs several microseconds and can make a " \
	"program that does little but switch three times slower."
#define STACK_LIMIT                                                                                \
	"Without the kernel's mode, only waits that last a second or more are likely to have a "   \
	"stack."
#define STATE_LIMIT                                                                                \
	"Without the scheduler's tracepoints, disk waits and the time from a wake-up to a CPU "    \
	"count as sleeping."

enum thread_phase {
	PHASE_RUNNING,
	PHASE_LEAVING, /* its sample has come */
	PHASE_WAITING,
	PHASE_UNSURE, /* /proc called it running, which it also says of one that waits for a CPU */
};

struct switched_thread {
	struct wait wait;
	enum thread_phase phase;
	bool written;	    /* a slice of this wait has been */
	uint32_t kernel_id; /* as tracepoints give it, outside any pid namespace */
	struct wait_sampler sampler;
};

struct switch_source {
	struct wait_source source;
	struct flat_map threads, by_kernel_id;
	VECTOR(struct wait_budget) budgets; /* by CPU */
	size_t id_offset, state_offset;	    /* in sched_switch's fields; 0 without tracepoints */
	size_t woken_offset;		    /* in sched_wakeup's */
};

static struct switched_thread *thread_of(struct switch_source *switches, int32_t pid, int32_t tid)
{
	struct switched_thread *thread = flat_map_get_pointer(&switches->threads, (uint32_t)tid);

	if (!thread) {
		thread = NEW(struct switched_thread);
		flat_map_put_pointer(&switches->threads, (uint32_t)tid, thread);
	}
	thread->wait.pid = pid;
	thread->wait.tid = tid;
	return thread;
}

static void forget_thread(struct switch_source *switches, int32_t tid)
{
	struct switched_thread *thread = flat_map_get_pointer(&switches->threads, (uint32_t)tid);

	if (!thread)
		return;
	flat_map_remove(&switches->threads, (uint32_t)tid);
	flat_map_remove(&switches->by_kernel_id, thread->kernel_id);
	buffer_clear(&thread->wait.stack);
	free(thread);
}

static bool switches_break_off(struct wait_source *source)
{
	struct switch_source *switches = (struct switch_source *)source;

	FLAT_MAP_EACH(slot, &switches->threads) {
		buffer_clear(&((struct switched_thread *)slot->pointer)->wait.stack);
		free(slot->pointer);
	}
	flat_map_clear(&switches->threads);
	flat_map_clear(&switches->by_kernel_id);
	return true;
}

static void switches_destroy(struct wait_source *source)
{
	struct switch_source *switches = (struct switch_source *)source;

	switches_break_off(source);
	VECTOR_CLEAR(&switches->budgets);
	free(switches);
}

static uint32_t field_at(struct cursor fields, size_t offset)
{
	cursor_bytes(&fields, offset);
	return cursor_u32(&fields);
}

static void take_stack(struct switch_source *switches, const struct perf_event_attr *attr,
		       const struct sample *sample)
{
	struct switched_thread *thread =
		thread_of(switches, sample->origin.pid, sample->origin.tid);
	struct wait_stack stack = wait_stack_of_sample(attr, sample);

	thread->phase = PHASE_LEAVING;
	thread->wait.cgroup = sample->cgroup;
	thread->wait.state = WAIT_UNKNOWN;
	wait_sample_compose(&thread->wait.stack, &switches->source.ledger->event->spec->attr,
			    &stack);
	if (!switches->state_offset)
		return;

	uint32_t state = field_at(sample->raw, switches->state_offset) & REPORTED_STATES;

	thread->wait.state = !state				 ? WAIT_RUNNABLE
			     : state == REPORTED_UNINTERRUPTIBLE ? WAIT_DISK
								 : WAIT_SLEEPING;
	flat_map_remove(&switches->by_kernel_id, thread->kernel_id);
	thread->kernel_id = field_at(sample->raw, switches->id_offset);
	flat_map_put(&switches->by_kernel_id, thread->kernel_id, (uint32_t)thread->wait.tid);
}

static void take_wakeup(struct switch_source *switches, const struct sample *sample)
{
	uint32_t id = field_at(sample->raw, switches->woken_offset);
	struct switched_thread *thread = flat_map_get_pointer(
		&switches->threads, flat_map_get(&switches->by_kernel_id, id) ?: id);

	if (thread && thread->phase == PHASE_WAITING && !thread->wait.woken)
		thread->wait.woken = sample->origin.time;
}

static void begin_wait(struct switched_thread *thread, enum wait_state state, uint64_t now)
{
	thread->phase = PHASE_WAITING;
	thread->written = false;
	thread->wait.state = state;
	thread->wait.since = now;
	thread->wait.woken = state == WAIT_RUNNABLE ? now : 0;
}

static void switch_out(struct switch_source *switches, struct switched_thread *thread,
		       const struct perf_event_header *record)
{
	const struct record_trailer *trailer = composed_trailer(record);
	bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	if (thread->phase != PHASE_LEAVING) {
		thread->wait.state = WAIT_UNKNOWN;
		wait_sample_compose(&thread->wait.stack,
				    &switches->source.ledger->event->spec->attr,
				    &(struct wait_stack){0});
	}
	thread->wait.cpu = trailer->cpu;
	begin_wait(thread,
		   thread->wait.state
			   ?: preempted ? WAIT_RUNNABLE
					: WAIT_SLEEPING,
		   trailer->time);
}

static struct wait_budget *budget_of(struct switch_source *switches, int32_t cpu)
{
	while (switches->budgets.count <= (uint32_t)cpu)
		VECTOR_PUSH(&switches->budgets, (struct wait_budget){0});
	return &switches->budgets.items[cpu];
}

static void switch_in(struct switch_source *switches, struct switched_thread *thread,
		      const struct record_trailer *trailer)
{
	struct wait *wait = &thread->wait;
	uint64_t now = trailer->time;

	/* A scan may have found it in a later wait than this record's. */
	if (thread->phase < PHASE_WAITING || now < wait->since)
		return;
	thread->phase = PHASE_RUNNING;

	uint64_t woken = MIN(MAX(wait->woken ?: now, wait->since), now);
	struct wait_lengths lengths = {
		.blocked = woken - wait->since, .runnable = now - woken, .state = wait->state};

	if (thread->written ||
	    wait_select(&switches->source.policy, budget_of(switches, trailer->cpu),
			&thread->sampler, &lengths, now))
		ledger_write_ended(switches->source.ledger, wait, &lengths, now);
}

static void switches_take(struct wait_source *source, const struct planned_event *event,
			  const struct perf_event_header *record)
{
	struct switch_source *switches = (struct switch_source *)source;
	struct sample sample;

	if (record->type == PERF_RECORD_SAMPLE) {
		if (!sample_parse(&event->spec->attr, record, &sample))
			return;
		if (event->spec->wait_input->machine_wide)
			take_wakeup(switches, &sample);
		else if (sample.origin.tid > 0)
			take_stack(switches, &event->spec->attr, &sample);
		return;
	}

	const struct record_trailer *trailer = composed_trailer(record);

	if (record->type == PERF_RECORD_EXIT)
		forget_thread(switches, trailer->tid);
	if (trailer->tid <= 0 ||
	    (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE))
		return;

	struct switched_thread *thread = thread_of(switches, trailer->pid, trailer->tid);

	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		switch_out(switches, thread, record);
	else
		switch_in(switches, thread, trailer);
}

/* Takes in a thread that no record has told of yet. */
static void adopt(struct switch_source *switches, struct sleeper_reader *reader,
		  const struct target_thread *listed)
{
	const struct host *host = switches->source.target->host;
	uint64_t now = kernel_features_now(&switches->source.ledger->plan->features);
	struct thread_status status;

	if (flat_map_get(&switches->threads, (uint32_t)listed->tid) ||
	    !thread_status_read(host, listed->tid, &status))
		return;

	struct switched_thread *thread = thread_of(switches, listed->pid, listed->tid);
	struct user_registers registers = user_registers_of_procfs(host, listed->pid, listed->tid);

	sleeper_compose(reader, &thread->wait.stack, listed->tid, &registers,
			(struct wait_stack){0});
	thread->wait.cpu = status.cpu;
	thread->wait.cgroup = thread_cgroup_id(host, listed->tid);
	begin_wait(thread, status.state, now);
	if (status.state == WAIT_RUNNABLE)
		thread->phase = PHASE_UNSURE;
}

static bool has_stack(const struct wait *wait)
{
	return ((const struct sample_head *)wait->stack.data)->ip;
}

/* Before a wait's first slice. False for the last switch of a thread that has exited. */
static bool confirm(const struct switch_source *switches, struct sleeper_reader *reader,
		    struct wait *wait)
{
	const struct host *host = switches->source.target->host;
	struct thread_status status;

	/* Events on a thread are gone by its last switch, but those on a CPU are not. */
	if (switches->source.target->kind != TARGET_TASKS &&
	    !thread_status_read(host, wait->tid, &status))
		return false;
	if (!has_stack(wait)) {
		struct user_registers registers =
			user_registers_of_procfs(host, wait->pid, wait->tid);

		sleeper_compose(reader, &wait->stack, wait->tid, &registers,
				(struct wait_stack){0});
		wait->cgroup = thread_cgroup_id(host, wait->tid);
	}
	return true;
}

static void forget_unlisted(struct switch_source *switches, const struct target_threads *threads)
{
	AUTO_CLEAR(flat_map_clear) struct flat_map listed = {0};
	struct task_ids gone = {0};

	VECTOR_EACH(thread, threads)
		flat_map_put(&listed, (uint32_t)thread->tid, 1);
	FLAT_MAP_EACH(slot, &switches->threads)
		if (!flat_map_get(&listed, slot->key))
			VECTOR_PUSH(&gone, (int32_t)slot->key);
	VECTOR_EACH(tid, &gone)
		forget_thread(switches, *tid);
	VECTOR_CLEAR(&gone);
}

static struct error *switches_scan(struct wait_source *source, const struct wait_scan *scan)
{
	struct switch_source *switches = (struct switch_source *)source;
	AUTO_CLEAR(sleeper_reader_clear)
	struct sleeper_reader reader = {.attr = &source->ledger->event->spec->attr};

	if (scan->afresh)
		switches_break_off(source);
	if (scan->exhaustive)
		forget_unlisted(switches, scan->threads);
	if (scan->threads)
		VECTOR_EACH(thread, scan->threads)
			adopt(switches, &reader, thread);
	return NULL;
}

static size_t switches_write_open(struct wait_source *source, uint64_t now)
{
	struct switch_source *switches = (struct switch_source *)source;
	struct task_ids gone = {0};
	size_t count = 0;
	AUTO_CLEAR(sleeper_reader_clear)
	struct sleeper_reader reader = {.attr = &source->ledger->event->spec->attr};

	FLAT_MAP_EACH(slot, &switches->threads) {
		struct switched_thread *thread = slot->pointer;

		if (thread->phase != PHASE_WAITING || thread->wait.since >= now)
			continue;
		if (!thread->written && !confirm(switches, &reader, &thread->wait)) {
			VECTOR_PUSH(&gone, thread->wait.tid);
			continue;
		}
		ledger_write_open(source->ledger, &thread->wait, now);
		buffer_clear(&thread->wait.stack);
		thread->written = true;
		count++;
	}
	VECTOR_EACH(tid, &gone)
		forget_thread(switches, *tid);
	VECTOR_CLEAR(&gone);
	return count;
}

/* From a line such as "field:long prev_state;	offset:32;	size:8;". 0 if there is none. */
static size_t field_offset(const struct event_spec *tracepoint, const char *name)
{
	AUTO_FREE char *pattern = xasprintf(" %s;\toffset:", name);
	const char *found = strstr(tracepoint->trace_format, pattern);

	return found ? strtoul(found + strlen(pattern), NULL, 10) : 0;
}

/* Returns the input that has the stacks, or NULL if the tracepoints can't be used. */
static struct wait_input *add_tracepoints(struct switch_source *switches, const struct host *host,
					  struct wait_inputs *inputs)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs specs = {0};
	AUTO(error_free)
	struct error *error = event_parse(host, "sched:sched_wakeup,sched:sched_switch", &specs);

	if (error)
		return NULL;
	switches->woken_offset = field_offset(&specs.items[0], "pid");
	switches->id_offset = field_offset(&specs.items[1], "prev_pid");
	switches->state_offset = field_offset(&specs.items[1], "prev_state");
	specs.count = 0;
	wait_inputs_add(inputs, specs.items[0])->machine_wide = true;
	return wait_inputs_add(inputs, specs.items[1]);
}

struct error *switch_source_open(const struct host *host, struct wait_inputs *inputs,
				 struct wait_source **ret, const char **ret_limits)
{
	struct kernel_features features;

	TRY(kernel_features_probe(host, &features));

	struct switch_source *switches = NEW(struct switch_source);
	struct wait_input *leaving =
		features.limits.may_trace_cpus && features.limits.may_read_tracepoints
			? add_tracepoints(switches, host, inputs)
			: NULL;

	switches->source = (struct wait_source){.scan = switches_scan,
						.take = switches_take,
						.write_open = switches_write_open,
						.break_off = switches_break_off,
						.destroy = switches_destroy};
	*ret = &switches->source;
	if (leaving) {
		*ret_limits = COST_LIMIT;
	} else if (features.kernel_mode) {
		*ret_limits = COST_LIMIT " " STATE_LIMIT;
		leaving = wait_inputs_add_software(inputs, "context-switches",
						   PERF_COUNT_SW_CONTEXT_SWITCHES);
	} else {
		*ret_limits = STACK_LIMIT " " STATE_LIMIT;
		leaving = wait_inputs_add(inputs, sideband_spec());
		leaving->spec.kind = EVENT_COUNTER;
	}
	leaving->with_stacks = features.kernel_mode;
	leaving->spec.attr.context_switch = 1;
	return NULL;
}
