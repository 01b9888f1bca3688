#include "client/trace/pt/decoder.h"

#include "client/trace/pt/setup.h"
#include "client/trace/pt/sync_point.h"

/* No real code runs this many blocks without a branch that the trace would record. */
#define UNTRACED_BLOCKS_MAX 20000

/* The trace from one sync point to the next. */
struct decoder {
	struct walker walker;
	const struct trace_setup *setup;
	const struct pt_setup *pt;
	uint64_t reference;

	struct pt_query_decoder *query;
	int status;	     /* of the last query: pts_ flags, or an error */
	uint64_t counter;    /* behind the walker's time */
	uint64_t time_limit; /* the next sync point's time, which estimates must not pass */
	unsigned untraced;   /* blocks since the last packet */
	bool failed;

	bool aborting; /* the next asynchronous branch rolls a transaction back */
	enum pt_exec_mode
		next_mode; /* of the next far branch's target; ptem_unknown for the same */
};

static bool fail(struct decoder *decoder, enum decode_error error)
{
	walker_fail(&decoder->walker, error);
	decoder->failed = true;
	return false;
}

/* Reports why the current block can't be passed without a packet. */
static bool fail_here(struct decoder *decoder)
{
	switch (decoder->walker.site->block->end) {
	case BLOCK_MISSING:
		return fail(decoder, DECODE_MISSING_CODE);
	case BLOCK_INVALID:
		return fail(decoder, DECODE_INVALID_CODE);
	default:
		return fail(decoder, decoder->untraced > UNTRACED_BLOCKS_MAX ? DECODE_ENDLESS
									     : DECODE_MISMATCH);
	}
}

static void set_mode(struct walker *walker, enum pt_exec_mode mode)
{
	walker_set_isa(walker, mode == ptem_16bit   ? ISA_X86_16
			       : mode == ptem_32bit ? ISA_X86_32
						    : ISA_X86_64);
}

static void set_counter(struct decoder *decoder, uint64_t counter)
{
	if (!counter || !decoder->setup->timed)
		return;

	uint64_t time = pt_setup_time(decoder->setup, counter, decoder->reference);

	decoder->counter = counter;
	time = MIN(time, decoder->time_limit);
	walker_set_time(&decoder->walker, MAX(time, decoder->walker.time));
}

static inline void read_time(struct decoder *decoder)
{
	uint64_t counter;

	if (pt_qry_time(decoder->query, &counter, NULL, NULL) >= 0 && counter != decoder->counter)
		set_counter(decoder, counter);
}

/* Takes the result of a query. */
static inline bool answered(struct decoder *decoder, int status)
{
	decoder->status = status;
	decoder->untraced = 0;
	return status >= 0;
}

/* Runs a block that needs no packet. False, with no effect, for any other. */
static inline bool run_untraced(struct decoder *decoder)
{
	struct walker *walker = &decoder->walker;
	const struct site *site = walker->site;

	if (site->block->end > BLOCK_CALL || ++decoder->untraced > UNTRACED_BLOCKS_MAX)
		return false;
	if (site->block->end == BLOCK_JUMP) {
		walker_run(walker, STEP_JUMP, site_target(site));
	} else if (site->block->end == BLOCK_CALL) {
		/* The CPU leaves out a call of the next instruction, made to read its address. */
		if (site->block->displacement)
			walker_push_return(walker, site_end(site));
		walker_run(walker, STEP_CALL, site_target(site));
	} else {
		walker_run(walker, STEP_ONWARD, site_end(site));
	}
	return true;
}

static enum step_kind step_kind_of(const struct block *block)
{
	static const uint8_t kinds[BLOCK_INVALID + 1] = {
		[BLOCK_JUMP] = STEP_JUMP,
		[BLOCK_CALL] = STEP_CALL,
		[BLOCK_CONDITIONAL] = STEP_CONDITIONAL,
		[BLOCK_INDIRECT_JUMP] = STEP_INDIRECT_JUMP,
		[BLOCK_INDIRECT_CALL] = STEP_CALL,
		[BLOCK_RETURN] = STEP_RETURN,
		[BLOCK_FAR_CALL] = STEP_FAR_CALL,
		[BLOCK_FAR_RETURN] = STEP_FAR_RETURN,
		[BLOCK_FAR_JUMP] = STEP_INDIRECT_JUMP,
	};

	return kinds[block->end];
}

static void run_indirect(struct decoder *decoder)
{
	struct walker *walker = &decoder->walker;
	const struct block *block = walker->site->block;
	uint64_t to;

	if (!answered(decoder, pt_qry_indirect_branch(decoder->query, &to)))
		return;
	if (decoder->status & pts_ip_suppressed) {
		fail(decoder, DECODE_MISMATCH);
		return;
	}
	read_time(decoder);
	if (block->end == BLOCK_INDIRECT_CALL)
		walker_push_return(walker, site_end(walker->site));
	if (block->end < BLOCK_FAR_CALL) {
		walker_run(walker, step_kind_of(block), to);
		return;
	}
	walker_run_far(walker, step_kind_of(block), to);
	if (decoder->next_mode != ptem_unknown)
		set_mode(walker, decoder->next_mode);
	decoder->next_mode = ptem_unknown;
}

/*
 * With compression, a return that needs a TIP first flushes the TNT bits before it. Without, its
 * TIP may be deferred, and a waiting bit belongs to a later branch.
 */
static void run_return(struct decoder *decoder)
{
	struct walker *walker = &decoder->walker;
	uint64_t expected = walker_peek_return(walker);
	int taken = 0, status = -pte_bad_query;

	walker_pop_return(walker);
	if (decoder->pt->compresses_returns)
		status = pt_qry_cond_branch(decoder->query, &taken);
	if (status == -pte_bad_query) {
		run_indirect(decoder);
	} else if (answered(decoder, status) && taken && expected) {
		read_time(decoder);
		walker_run(walker, STEP_RETURN, expected);
	} else if (status >= 0) {
		fail(decoder, DECODE_MISMATCH);
	}
}

/* What runs in the page of uprobes is not always known. It is short, and has at most one branch. */
static void leave_probe_slot(struct decoder *decoder)
{
	uint64_t to;

	if (!answered(decoder, pt_qry_indirect_branch(decoder->query, &to)))
		return;
	read_time(decoder);
	if (decoder->status & pts_ip_suppressed)
		fail(decoder, DECODE_MISMATCH);
	else
		walker_begin(&decoder->walker, STEP_BEGIN, to);
}

/* The hot loop: runs for as long as the next packet is a branch's. */
static void run_branches(struct decoder *decoder)
{
	struct walker *walker = &decoder->walker;

	while (decoder->status == 0 && !decoder->failed) {
		const struct site *site = walker->site;
		uint8_t end = site->block->end;
		int taken;

		if (end == BLOCK_CONDITIONAL) {
			if (!answered(decoder, pt_qry_cond_branch(decoder->query, &taken)))
				return;
			read_time(decoder);
			walker_run(walker, taken ? STEP_CONDITIONAL : STEP_ONWARD,
				   taken ? site_target(site) : site_end(site));
		} else if (end == BLOCK_RETURN) {
			run_return(decoder);
		} else if (end > BLOCK_CONDITIONAL && end < BLOCK_MISSING) {
			run_indirect(decoder);
		} else if (site->probe_slot) {
			leave_probe_slot(decoder);
		} else if (!run_untraced(decoder)) {
			fail_here(decoder);
		}
	}
}

static bool try_reach(struct decoder *decoder, uint64_t address)
{
	while (!walker_run_until(&decoder->walker, address) && !decoder->walker.site->probe_slot)
		if (!run_untraced(decoder))
			return false;
	return true;
}

/* Runs up to the address that an event names. */
static bool reach(struct decoder *decoder, uint64_t address)
{
	if (!decoder->walker.site)
		return fail(decoder, DECODE_MISMATCH);
	return try_reach(decoder, address) || fail_here(decoder);
}

/* TIP.PGD stands for the next branch that needs a packet, or a direct one to its address. */
static void take_disable(struct decoder *decoder, uint64_t to)
{
	struct walker *walker = &decoder->walker;
	const struct site *site;

	for (;;) {
		site = walker->site;

		uint8_t end = site->block->end;
		uint64_t next = end < BLOCK_JUMP ? site_end(site) : site_target(site);

		/* Erratum SKL014, from Skylake on: a direct branch out of a filter has no address.
		 */
		if (!to && (end == BLOCK_JUMP || end == BLOCK_CALL) && !walker_traces(walker, next))
			to = next;
		if (end > BLOCK_CALL ? end < BLOCK_MISSING : next == to)
			break;
		if (site->probe_slot) {
			read_time(decoder);
			walker_divert(walker, STEP_INTERRUPT, to, true);
			return;
		}
		if (!run_untraced(decoder)) {
			fail_here(decoder);
			return;
		}
	}

	enum step_kind kind = step_kind_of(site->block);

	if (kind == STEP_CALL)
		walker_push_return(walker, site_end(site));
	else if (kind == STEP_RETURN && to == walker_peek_return(walker))
		walker_pop_return(walker);
	else if (kind == STEP_CONDITIONAL && to == site_end(site))
		kind = STEP_ONWARD;
	read_time(decoder);
	walker_run_last(walker, kind, to);
}

static void take_enable(struct decoder *decoder, uint64_t address)
{
	struct walker *walker = &decoder->walker;

	/* A function outside the address filter has returned. */
	if (decoder->setup->ranges.count && address == walker_peek_return(walker) &&
	    address != walker->last_address)
		walker_pop_return(walker);
	read_time(decoder);
	walker_begin(walker, STEP_BEGIN, address);
}

static void take_interrupt(struct decoder *decoder, uint64_t from, uint64_t to, bool ends)
{
	enum step_kind kind = decoder->aborting ? STEP_ABORT : STEP_INTERRUPT;
	/* Erratum BDM64: the branch before an abort may be reported with a wrong target. */
	bool anywhere = decoder->aborting && decoder->pt->config.errata.bdm64;

	decoder->aborting = false;
	if (anywhere && decoder->walker.site)
		try_reach(decoder, from);
	else if (!reach(decoder, from))
		return;
	read_time(decoder);
	walker_divert(&decoder->walker, kind, to, ends);
}

/* Without an address, the packet belongs to the next PTWRITE instruction. */
static void take_ptwrite(struct decoder *decoder, uint64_t address, uint64_t value)
{
	struct walker *walker = &decoder->walker;

	while (walker->site->block->end != BLOCK_PTWRITE ||
	       (address &&
		walker->site->address + block_last_offset(walker->site->block) != address)) {
		if (!run_untraced(decoder)) {
			fail_here(decoder);
			return;
		}
	}

	struct step step = {.address = walker->site->address,
			    .block = walker->site->block,
			    .value = value,
			    .kind = STEP_PTWRITE};

	read_time(decoder);
	walker_run(walker, STEP_ONWARD, site_end(walker->site));
	walker_flush(walker);
	step.time = walker->time;
	VECTOR_PUSH(walker->steps, step);
}

/* The CPU says where it goes on, so an overflow costs only what it dropped. */
static void take_overflow(struct decoder *decoder, uint64_t address)
{
	walker_fail(&decoder->walker, DECODE_OVERFLOW);
	read_time(decoder);
	if (address)
		walker_begin(&decoder->walker, STEP_SYNC, address);
}

static void take_mode(struct decoder *decoder, const struct pt_event *event)
{
	const struct site *site = decoder->walker.site;

	if (!site || event->status_update || site->address == event->variant.exec_mode.ip)
		set_mode(&decoder->walker, event->variant.exec_mode.mode);
	else
		decoder->next_mode = event->variant.exec_mode.mode;
}

static void take_event(struct decoder *decoder)
{
	struct pt_event event;

	if (!answered(decoder, pt_qry_event(decoder->query, &event, sizeof(event))))
		return;

	const __typeof__(event.variant) *detail = &event.variant;
	uint64_t known = event.ip_suppressed ? 0 : UINT64_MAX;

	switch (event.type) {
	case ptev_enabled:
		take_enable(decoder, detail->enabled.ip);
		break;
	case ptev_disabled:
		if (decoder->walker.site)
			take_disable(decoder, detail->disabled.ip & known);
		break;
	case ptev_async_disabled:
		take_interrupt(decoder, detail->async_disabled.at,
			       detail->async_disabled.ip & known, true);
		break;
	case ptev_async_branch:
		take_interrupt(decoder, detail->async_branch.from, detail->async_branch.to & known,
			       false);
		break;
	case ptev_overflow:
		take_overflow(decoder, detail->overflow.ip & known);
		break;
	case ptev_exec_mode:
		take_mode(decoder, &event);
		break;
	case ptev_tsx:
		decoder->aborting =
			detail->tsx.aborted && !event.status_update && decoder->walker.site;
		break;
	case ptev_ptwrite:
		if (decoder->walker.site)
			take_ptwrite(decoder, detail->ptwrite.ip & known, detail->ptwrite.payload);
		break;
	default: /* Paging, power and frequency don't change the flow. */
		break;
	}
}

static void follow_packets(struct decoder *decoder)
{
	while (decoder->status >= 0 && !decoder->failed) {
		if (decoder->status & pts_event_pending) {
			take_event(decoder);
		} else if (decoder->status & pts_eos) {
			return;
		} else if (decoder->walker.site) {
			decoder->status = 0;
			run_branches(decoder);
		} else {
			/* A branch while tracing is off, or bytes that are no packet. */
			fail(decoder, DECODE_CORRUPT);
		}
	}
}

/* `next` is NULL at the end of the trace: nothing is known to have run after its last packet. */
static void decode_segment(struct decoder *decoder, const char *bytes, size_t end,
			   const struct sync_point *start, const struct sync_point *next)
{
	struct walker *walker = &decoder->walker;
	struct pt_config config =
		pt_setup_config(decoder->pt, bytes + start->start, end - start->start);
	uint64_t address;

	decoder->query = pt_qry_alloc_decoder(&config);
	if (!decoder->query)
		abort();
	walker->site = NULL;
	walker->return_count = 0;
	decoder->failed = decoder->aborting = false;
	decoder->next_mode = ptem_unknown;
	decoder->time_limit = UINT64_MAX;
	set_counter(decoder, start->counter);
	if (next && next->counter > start->counter)
		decoder->time_limit =
			pt_setup_time(decoder->setup, next->counter, decoder->reference);
	set_mode(walker, start->mode);

	answered(decoder, pt_qry_sync_set(decoder->query, &address, 0));
	if (start->tracing && (decoder->status < 0 || !(decoder->status & pts_ip_suppressed)))
		walker_begin(walker, STEP_SYNC, start->address);
	follow_packets(decoder);

	bool at_end = decoder->status >= 0 || decoder->status == -pte_eos;

	if (!decoder->failed && !at_end)
		fail(decoder, decoder->status == -pte_bad_query ? DECODE_MISMATCH : DECODE_CORRUPT);
	/* A PSB can fall anywhere in a block. The instructions before it are this segment's. */
	if (walker->site && next && next->tracing)
		reach(decoder, next->address);
	walker_flush(walker);
	pt_qry_free_decoder(decoder->query);
}

uint64_t pt_piece_start_time(const struct trace_file *file, const struct piece *piece)
{
	struct sync_point point;

	if (!file->setup.timed)
		return 0;
	if (sync_point_find(piece->bytes.data, piece->size, 0, &point) && point.counter)
		return pt_setup_time(&file->setup, point.counter, piece->source.reference);
	return piece->source.loss_time;
}

static bool only_padding(const char *bytes, size_t size)
{
	while (size && !bytes[size - 1])
		size--;
	return !size;
}

void pt_decode_piece(const struct decode_request *request, struct site_cache *cache,
		     struct steps *out)
{
	const struct piece *piece = request->piece;
	const char *bytes = piece->bytes.data;
	struct decoder decoder = {
		.walker = walker_for(request, cache, ISA_X86_64, out),
		.setup = &request->file->setup,
		.pt = request->file->setup.own,
		.reference = piece->source.reference,
	};
	struct sync_point start, next;
	bool more = sync_point_find(bytes, piece->bytes.size, 0, &start) && start.complete;

	walker_set_time(&decoder.walker, pt_piece_start_time(request->file, piece));
	walker_find_task(&decoder.walker, true);
	/* Snapshots start in mid-packet, and so may what follows a loss that has been reported. */
	if (!(piece->first && (decoder.setup->snapshot || piece->stretch > 1)) &&
	    !only_padding(bytes, more ? start.start : piece->size))
		walker_fail(&decoder.walker, piece->first ? DECODE_LOST : DECODE_CORRUPT);

	for (; more && start.start < piece->size; start = next) {
		bool found = sync_point_find(bytes, piece->bytes.size, start.end, &next);

		more = found && next.complete;
		decode_segment(&decoder, bytes, found ? next.start : piece->size, &start,
			       more ? &next : NULL);
	}
	if (piece->last && piece->source.lost_after)
		walker_fail(&decoder.walker, piece->source.blocked ? DECODE_BLOCKED : DECODE_LOST);
}
