#include "daemon/waits/ledger.h"

#include "common/base/units.h"
#include "daemon/sink/wait_stacks.h"
#include "daemon/waits/wait_sample.h"

/* A thread is remembered long after a scan has last seen it, in case its report is on the way. */
#define MEMORY_SPAN (60 * NS_PER_S)

void ledger_init(struct ledger *ledger, const struct event_plan *plan, struct wait_writer writer)
{
	*ledger = (struct ledger){.plan = plan, .writer = writer, .recording_since = UINT64_MAX};
	EVENT_PLAN_EACH(event, plan)
		if (event->spec->kind == EVENT_WAIT)
			ledger->event = event;
	wait_sample_compose(&ledger->same_stack, &ledger->event->spec->attr,
			    &(struct wait_stack){0});
}

void ledger_clear(struct ledger *ledger)
{
	flat_map_clear(&ledger->written);
	buffer_clear(&ledger->same_stack);
}

static void write_slice(struct ledger *ledger, struct wait *wait, const struct wait_slice *slice,
			uint64_t now)
{
	const struct cpu_set *cpus = &ledger->plan->cpus;

	if (!slice->length || (cpu_set_next(cpus, -1) >= 0 && !cpu_set_has(cpus, wait->cpu)))
		return;

	struct buffer *record = wait->stack.size ? &wait->stack : &ledger->same_stack;
	struct wait_sample_head *sample = (struct wait_sample_head *)record->data;

	sample->head.pid = wait->pid;
	sample->head.tid = wait->tid;
	sample->head.time = now;
	sample->cpu = wait->cpu;
	sample->period = slice->length;
	sample->address =
		wait_slice_address(slice, now) | (wait->stack.size ? 0 : WAIT_SAME_STACK_BIT);
	if (ledger->event->spec->attr.sample_type & PERF_SAMPLE_CGROUP)
		((uint64_t *)(record->data + record->size))[-1] = wait->cgroup;
	ledger->writer.write(ledger->writer.context, &sample->head.header);
	wait->stack.size = 0;
}

static void write_interval(struct ledger *ledger, struct wait *wait, uint64_t now)
{
	uint64_t written = flat_map_get(&ledger->written, (uint32_t)wait->tid);
	uint64_t start = MAX(MAX(wait->since, written), ledger->recording_since);

	if (start >= now)
		return;

	uint64_t woken = wait->woken ? MIN(MAX(wait->woken, start), now) : now;

	write_slice(ledger, wait, &(struct wait_slice){wait->state, false, woken, woken - start},
		    now);
	write_slice(ledger, wait, &(struct wait_slice){WAIT_RUNNABLE, false, now, now - woken},
		    now);
}

void ledger_write_open(struct ledger *ledger, struct wait *wait, uint64_t now)
{
	write_interval(ledger, wait, now);
	flat_map_put(&ledger->written, (uint32_t)wait->tid, now);
}

void ledger_write_ended(struct ledger *ledger, struct wait *wait,
			const struct wait_lengths *lengths, uint64_t now)
{
	wait->state = (enum wait_state)lengths->state;
	if (!lengths->estimate) {
		wait->woken = now - lengths->runnable;
		wait->since = wait->woken - lengths->blocked;
		write_interval(ledger, wait, now);
	} else if (now > ledger->recording_since) {
		write_slice(ledger, wait,
			    &(struct wait_slice){wait->state, true, now, lengths->blocked}, now);
		write_slice(ledger, wait,
			    &(struct wait_slice){WAIT_RUNNABLE, true, now, lengths->runnable}, now);
	}
}

void ledger_forget_old(struct ledger *ledger, uint64_t now)
{
	struct flat_map recent = {0};

	FLAT_MAP_EACH(slot, &ledger->written)
		if (slot->value + MEMORY_SPAN > now)
			flat_map_put(&recent, slot->key, slot->value);
	flat_map_clear(&ledger->written);
	ledger->written = recent;
}
