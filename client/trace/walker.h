/*
 * Follows the code from block to block and writes down the steps. It knows the time, the thread
 * and the CPU's stack of return addresses, and nothing of packets: the decoder tells it where
 * each branch went.
 */
#pragma once

#include "client/trace/site_cache.h"
#include "client/trace/step.h"

/* What the CPU remembers for compressing returns. */
#define RETURN_STACK_SIZE 64

struct decode_request {
	const struct trace_file *file;
	const struct piece *piece;
	int32_t cpu; /* -1 for a thread's buffer */
	enum step_detail detail;
};

struct walker {
	struct site_cache *cache;
	struct steps *steps;
	enum step_detail detail;
	int32_t cpu, tid; /* of the buffer */

	struct viewpoint viewpoint;
	uint64_t time;	       /* 0 without timestamps */
	struct site *site;     /* of the next instruction; NULL while tracing is off */
	uint32_t instructions; /* that ran and are in no step yet */
	uint64_t last_address; /* where it was when tracing went off */

	struct {
		uint64_t address;
		struct site *caller; /* whose link leads there, as a guess */
	} returns[RETURN_STACK_SIZE];
	unsigned return_top, return_count;

	uint64_t interrupted; /* the thread's last user address at which that happened, or 0 */
	uint64_t probe_slot;  /* where the instruction from there is being stepped, or 0 */
};

static inline uint64_t site_end(const struct site *site)
{
	return site->address + site->block->size;
}

/* For the call that ends the current block. */
static inline void walker_push_return(struct walker *walker)
{
	unsigned top = ++walker->return_top % RETURN_STACK_SIZE;

	walker->returns[top].address = site_end(walker->site);
	walker->returns[top].caller = walker->site;
	walker->return_count += walker->return_count < RETURN_STACK_SIZE;
}

/* 0 when there is none. */
static inline uint64_t walker_peek_return(const struct walker *walker)
{
	return walker->return_count
		       ? walker->returns[walker->return_top % RETURN_STACK_SIZE].address
		       : 0;
}

static inline void walker_pop_return(struct walker *walker)
{
	if (walker->return_count) {
		walker->return_top--;
		walker->return_count--;
	}
}

/* Of the direct branch that ends the block. */
static inline uint64_t site_target(const struct site *site)
{
	uint64_t target = site_end(site) + (uint64_t)(int64_t)site->block->displacement;

	return isa_bits(site->block->isa) == 64 ? target : (uint32_t)target;
}

static inline struct step *walker_add_step(struct walker *walker, enum step_kind kind)
{
	VECTOR_PUSH(walker->steps, (struct step){.time = walker->time, .kind = kind});
	return VECTOR_LAST(walker->steps);
}

/* Tracing is off, and the thread and the time are not known yet. */
struct walker walker_for(const struct decode_request *request, struct site_cache *cache,
			 enum instruction_set isa, struct steps *out);
void walker_set_time(struct walker *walker, uint64_t time);
void walker_set_isa(struct walker *walker, enum instruction_set isa);
/* Finds out whose trace this is now. */
void walker_find_task(struct walker *walker, bool tentative);
void walker_pass_task_switch(struct walker *walker);
/* Whether the address filter, if there is one, lets the code there into the trace. */
bool walker_traces(const struct walker *walker, uint64_t address);

/* Runs the whole of the current block, which leads to `to`. `link` keeps a guess of its site. */
static inline __attribute__((always_inline)) void
walker_run_linked(struct walker *walker, enum step_kind kind, uint64_t to, struct site **link)
{
	const struct block *block = walker->site->block;
	uint64_t address = walker->site->address;
	struct site *next = *link;

	if (__builtin_expect(!site_matches(next, &walker->viewpoint, to), 0))
		next = *link = site_cache_find(walker->cache, &walker->viewpoint, to);
	walker->site = next;
	walker->instructions += block->count;

	const struct block *target = next->block;

	if (kind < STEP_CALL && target->owner == block->owner &&
	    walker->detail == STEPS_BY_FUNCTION)
		return;
	VECTOR_PUSH(walker->steps, (struct step){.time = walker->time,
						 .address = address,
						 .block = block,
						 .to = to,
						 .target = target,
						 .instructions = walker->instructions,
						 .kind = kind});
	walker->instructions = 0;
	if (target->switches_task)
		walker_pass_task_switch(walker);
}

/* The same within one address space, with the block's own link. */
static inline __attribute__((always_inline)) void walker_run(struct walker *walker,
							     enum step_kind kind, uint64_t to)
{
	walker_run_linked(walker, kind, to, &walker->site->next[kind != STEP_ONWARD]);
}

/* The same for a return. A function has many callers, so it is the call that keeps the link. */
static inline __attribute__((always_inline)) void walker_run_return(struct walker *walker,
								    uint64_t to)
{
	struct site *holder =
		walker->return_count
			? walker->returns[walker->return_top % RETURN_STACK_SIZE].caller
			: walker->site;

	walker_pop_return(walker);
	walker_run_linked(walker, STEP_RETURN, to, &holder->next[0]);
}

/* The same for a far branch, after which the thread or its program may be another. */
void walker_run_far(struct walker *walker, enum step_kind kind, uint64_t to);
/* The same for a branch that turns tracing off. `to` is 0 when the trace does not say. */
void walker_run_last(struct walker *walker, enum step_kind kind, uint64_t to);
/* Runs the current block up to `address`. False, with no effect, if no instruction starts there. */
bool walker_run_until(struct walker *walker, uint64_t address);
/* Puts the instructions that have run into a step. */
void walker_flush(struct walker *walker);

/* Starts at `address`, with STEP_BEGIN or STEP_SYNC. */
void walker_begin(struct walker *walker, enum step_kind kind, uint64_t address);
/* STEP_INTERRUPT or STEP_ABORT. With `ends`, tracing goes off, and `to` may be 0. */
void walker_divert(struct walker *walker, enum step_kind kind, uint64_t to, bool ends);
/* Adds a step with a value, here or, while tracing is off, at `address`, which may be 0. */
struct step *walker_note(struct walker *walker, enum step_kind kind, uint64_t address);
/* Adds a STEP_ERROR, and forgets where it is. */
void walker_fail(struct walker *walker, enum decode_error error);
