#include "client/trace/walker.h"

/* The room that the kernel gives each instruction that it steps out of line. */
#define PROBE_SLOT_SIZE 128

struct walker walker_for(const struct decode_request *request, struct site_cache *cache,
			 enum instruction_set isa, struct steps *out)
{
	return (struct walker){.cache = cache,
			       .steps = out,
			       .detail = request->detail,
			       .cpu = request->cpu,
			       .tid = request->piece->source.tid,
			       .viewpoint = {.file = request->file, .isa = isa}};
}

void walker_set_time(struct walker *walker, uint64_t time)
{
	walker->time = time;
	walker->viewpoint.time = time && time < TIME_LATEST ? time : TIME_LATEST;
}

static void move_to(struct walker *walker, uint64_t address)
{
	walker->site = site_cache_find(walker->cache, &walker->viewpoint, address);
}

void walker_set_isa(struct walker *walker, enum instruction_set isa)
{
	if (isa == walker->viewpoint.isa)
		return;
	walker->viewpoint.isa = isa;
	viewpoint_update(&walker->viewpoint);
	if (walker->site)
		move_to(walker, walker->site->address);
}

static void set_task(struct walker *walker, uint64_t time, bool tentative)
{
	const struct history *history = walker->viewpoint.file->history;
	struct period period = PERIOD_ALWAYS;
	int32_t tid = history_running(history, walker->cpu, walker->tid, time, &period);
	struct step *step = walker_add_step(walker, STEP_TASK);

	step->task = history_task(history, tid, time, &period);
	step->tentative = tentative;
	if (walker->viewpoint.task != step->task)
		walker->interrupted = 0;
	walker->viewpoint.task = step->task;
	viewpoint_update(&walker->viewpoint);
}

void walker_find_task(struct walker *walker, bool tentative)
{
	set_task(walker, walker->viewpoint.time, tentative);
}

/*
 * The switch's record was written a microsecond or two before this. But the trace's clock lags, so
 * a record that is much nearer in the future is the one.
 */
void walker_pass_task_switch(struct walker *walker)
{
	const struct history *history = walker->viewpoint.file->history;
	uint64_t time = walker->viewpoint.time;
	struct period turn = PERIOD_ALWAYS;

	history_running(history, walker->cpu, walker->tid, time, &turn);
	if (turn.until != UINT64_MAX && turn.until - time < (time - turn.from) / 4)
		time = turn.until;
	set_task(walker, time, false);

	struct step *step = walker_add_step(walker, STEP_SYNC);

	step->to = walker->site->address;
	step->target = walker->site->block;
}

/*
 * The kernel runs the instruction under a uprobe from a copy, in a page that no file holds. The
 * original stands in for it.
 */
static void arrive(struct walker *walker, uint64_t address)
{
	move_to(walker, address);
	walker->probe_slot = 0;
	if (walker->site->probe_slot && walker->interrupted) {
		walker->probe_slot = address;
		move_to(walker, walker->interrupted);
	}
}

bool walker_traces(const struct walker *walker, uint64_t address)
{
	const struct viewpoint *viewpoint = &walker->viewpoint;
	const struct address_ranges *ranges = &viewpoint->file->setup.ranges;
	struct period period = PERIOD_ALWAYS;

	if (!ranges->count || is_kernel_address(address))
		return !ranges->count || address_ranges_contain(ranges, NULL, address);
	return address_ranges_contain(
		ranges, history_mapping(viewpoint->task, address, viewpoint->time, &period),
		address);
}

static struct step *add_step_here(struct walker *walker, enum step_kind kind)
{
	struct step *step = walker_add_step(walker, kind);

	step->address = walker->site ? walker->site->address : walker->last_address;
	step->block = walker->site ? walker->site->block : NULL;
	return step;
}

static struct step *add_run(struct walker *walker, enum step_kind kind, unsigned count)
{
	struct step *step = add_step_here(walker, kind);

	step->instructions = walker->instructions + count;
	walker->instructions = 0;
	return step;
}

static void lead_here(const struct walker *walker, struct step *step)
{
	step->to = walker->site->address;
	step->target = walker->site->block;
}

void walker_flush(struct walker *walker)
{
	if (!walker->instructions)
		return;
	/* They are in the current block's function, which is all that such a step tells. */
	lead_here(walker, add_run(walker, STEP_ONWARD, 0));
}

void walker_run_far(struct walker *walker, enum step_kind kind, uint64_t to)
{
	/* This catches an exec, and the switches of a kernel that has no symbols. */
	if (is_kernel_address(walker->site->address) && !is_kernel_address(to))
		walker_find_task(walker, false);

	struct step *step = add_run(walker, kind, walker->site->block->count);

	arrive(walker, to);
	lead_here(walker, step);
}

static void stop(struct walker *walker, struct step *step, uint64_t to)
{
	walker->last_address = step->address + step_offset(step);
	if (to) {
		move_to(walker, to);
		lead_here(walker, step);
	}
	step->ends = true;
	walker->site = NULL;
}

void walker_run_last(struct walker *walker, enum step_kind kind, uint64_t to)
{
	stop(walker, add_run(walker, kind, walker->site->block->count), to);
}

bool walker_run_until(struct walker *walker, uint64_t address)
{
	const struct block *block = walker->site->block;
	uint64_t at = walker->site->address;
	unsigned count = 0;

	if (walker->probe_slot && address - walker->probe_slot < PROBE_SLOT_SIZE)
		address += walker->interrupted - walker->probe_slot;
	while (at != address && count + 1 < block->count)
		at += block_instruction_size(block, count++);
	if (at != address)
		return false;
	if (count) {
		struct step *step = add_run(walker, STEP_ONWARD, count);

		move_to(walker, address);
		lead_here(walker, step);
	}
	return true;
}

void walker_begin(struct walker *walker, enum step_kind kind, uint64_t address)
{
	walker_flush(walker);
	/* In the kernel, a switch's record comes a little before the switch itself. */
	walker_find_task(walker, kind == STEP_SYNC && is_kernel_address(address));
	arrive(walker, address);
	lead_here(walker, walker_add_step(walker, kind));
}

void walker_divert(struct walker *walker, enum step_kind kind, uint64_t to, bool ends)
{
	walker_flush(walker);

	struct step *step = add_step_here(walker, kind);

	if (!is_kernel_address(step->address))
		walker->interrupted = step->address;
	walker->probe_slot = 0;
	if (ends) {
		stop(walker, step, to);
	} else {
		move_to(walker, to);
		lead_here(walker, step);
	}
}

struct step *walker_note(struct walker *walker, enum step_kind kind, uint64_t address)
{
	walker_flush(walker);
	if (walker->site)
		return add_step_here(walker, kind);
	walker_find_task(walker, false);

	struct step *step = walker_add_step(walker, kind);

	step->address = address;
	if (address)
		step->block = site_cache_find(walker->cache, &walker->viewpoint, address)->block;
	return step;
}

void walker_fail(struct walker *walker, enum decode_error error)
{
	walker_flush(walker);

	struct step *step = add_step_here(walker, STEP_ERROR);

	step->error = error;
	walker->last_address = step->address;
	walker->site = NULL;
	walker->return_count = 0;
}
