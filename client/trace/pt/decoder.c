#include "client/trace/pt/decoder.h"

#include "client/trace/pt/packet_stream.h"
#include "client/trace/pt/power_packets.h"
#include "client/trace/pt/setup.h"
#include "client/trace/pt/sync_point.h"
#include "common/base/units.h"

/* No real code runs this many blocks without a branch that the trace would record. */
#define UNTRACED_BLOCKS_MAX 20000
/* A clock that goes back by more than this has been reset. */
#define CLOCK_SLACK NS_PER_S

/* The trace from one sync point to the next. */
struct decoder {
	struct walker walker;
	const struct trace_setup *setup;
	const struct pt_setup *pt;
	uint64_t reference;

	struct packet_stream stream;
	size_t last_branch;  /* the offset past the last packet that moved the flow */
	uint64_t counter;    /* behind the walker's time */
	uint64_t time_limit; /* the next sync point's time, which estimates must not pass */
	unsigned untraced;   /* blocks since the last packet */
	bool failed;
	bool overflowed; /* and the trace has not yet said where it goes on */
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

/* A MODE.Exec holds from the address in the packet that follows it. */
static inline void enter_next_mode(struct decoder *decoder)
{
	enum pt_exec_mode mode = decoder->stream.next_mode;

	if (mode == ptem_unknown)
		return;
	decoder->stream.next_mode = ptem_unknown;
	walker_set_isa(&decoder->walker, mode == ptem_16bit   ? ISA_X86_16
					 : mode == ptem_32bit ? ISA_X86_32
							      : ISA_X86_64);
}

static void set_counter(struct decoder *decoder, uint64_t counter)
{
	decoder->counter = counter;
	if (!counter || !decoder->setup->timed)
		return;

	uint64_t time = pt_setup_time(decoder->setup, counter, decoder->reference);

	time = MIN(time, decoder->time_limit);
	walker_set_time(&decoder->walker, MAX(time, decoder->walker.time));
}

static inline void read_time(struct decoder *decoder)
{
	if (decoder->stream.clock.counter != decoder->counter)
		set_counter(decoder, decoder->stream.clock.counter);
}

/* Runs a block that needs no packet. False, with no effect, for any other. */
static inline __attribute__((always_inline)) bool run_untraced(struct decoder *decoder)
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
			walker_push_return(walker);
		walker_run(walker, STEP_CALL, site_target(site));
	} else {
		walker_run(walker, STEP_ONWARD, site_end(site));
	}
	return true;
}

static void begin(struct decoder *decoder, enum step_kind kind, uint64_t address)
{
	decoder->overflowed = false;
	read_time(decoder);
	enter_next_mode(decoder);
	walker_begin(&decoder->walker, kind, address);
}

/* What runs in the page of uprobes is not always known. It is short, and has at most one branch. */
static bool takes_target(const struct site *site)
{
	uint8_t end = site->block->end;

	return (end > BLOCK_CONDITIONAL && end < BLOCK_MISSING) ||
	       (site->probe_slot && end != BLOCK_CONDITIONAL);
}

/* Runs the current block, whose branch a TIP describes. */
static void run_indirect(struct decoder *decoder, const struct pt_packet_ip *tip)
{
	struct walker *walker = &decoder->walker;
	const struct block *block = walker->site->block;
	uint64_t to = tip->ip;

	read_time(decoder);
	if (tip->ipc == pt_ipc_suppressed) {
		fail(decoder, DECODE_MISMATCH);
	} else if (block->end < BLOCK_CONDITIONAL || block->end >= BLOCK_MISSING) {
		walker_begin(walker, STEP_BEGIN, to);
	} else if (block->end >= BLOCK_FAR_CALL) {
		walker_run_far(walker, step_kind_of(block), to);
		enter_next_mode(decoder);
	} else if (block->end == BLOCK_RETURN) {
		walker_run_return(walker, to);
	} else {
		if (block->end == BLOCK_INDIRECT_CALL)
			walker_push_return(walker);
		walker_run(walker, step_kind_of(block), to);
	}
}

static void take_target(struct decoder *decoder, const struct pt_packet_ip *tip)
{
	while (!takes_target(decoder->walker.site))
		if (!run_untraced(decoder)) {
			fail_here(decoder);
			return;
		}
	run_indirect(decoder, tip);
}

/* For a packet that is due and missing. The trace may have ended, or an overflow taken it. */
static void fail_unless_cut_off(struct decoder *decoder, enum decode_error error)
{
	struct packet_stream ahead = decoder->stream;
	struct pt_packet packet;

	if (packet_stream_next(&ahead, &packet) && packet.type != ppt_ovf)
		fail(decoder, packet.type == ppt_invalid ? DECODE_CORRUPT : error);
}

/* A TIP may wait for the TNT packet that was being filled. False if it does not follow. */
static bool run_deferred(struct decoder *decoder)
{
	struct pt_packet packet;

	if (packet_stream_take(&decoder->stream, ppt_tip, &packet)) {
		run_indirect(decoder, &packet.payload.ip);
		return !decoder->failed;
	}
	fail_unless_cut_off(decoder, DECODE_MISMATCH);
	return false;
}

/*
 * The hot loop. `outcomes` are those of a TNT packet, oldest first, below a 1. With compression, a
 * return that needs a TIP first flushes the bits before it, so a waiting bit is the return's own.
 */
static inline void take_outcomes(struct decoder *decoder, uint64_t outcomes)
{
	struct walker *walker = &decoder->walker;
	int left = 63 - __builtin_clzll(outcomes);

	if (decoder->stream.clock.counter != decoder->counter) {
		while (!walker->site->probe_slot && run_untraced(decoder))
			continue;
		read_time(decoder);
	}
	while (left) {
		const struct site *site = walker->site;
		uint8_t end = site->block->end;

		if (end == BLOCK_CONDITIONAL) {
			bool taken = outcomes >> --left & 1;

			walker_run(walker, taken ? STEP_CONDITIONAL : STEP_ONWARD,
				   taken ? site_target(site) : site_end(site));
		} else if (end == BLOCK_RETURN && decoder->pt->compresses_returns) {
			uint64_t expected = walker_peek_return(walker);

			if (!(outcomes >> --left & 1) || !expected) {
				fail(decoder, DECODE_MISMATCH);
				return;
			}
			walker_run_return(walker, expected);
		} else if (takes_target(site)) {
			if (!run_deferred(decoder))
				return;
		} else if (run_untraced(decoder)) {
			continue;
		} else {
			fail_here(decoder);
			return;
		}
		decoder->untraced = 0;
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
	/* A write to CR3 that left tracing on has been reported with a PIP. */
	bool by_cr3 = !to && decoder->stream.last_pip <= decoder->last_branch;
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
		if (end == BLOCK_WRITES_CR3 && by_cr3)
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
		walker_push_return(walker);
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
	begin(decoder, STEP_BEGIN, address);
}

static bool is_at_vm_entry(const struct walker *walker)
{
	return walker->site->block->end == BLOCK_VM_ENTRY && walker->site->block->count == 1;
}

/* After the FUP that gives `from`. STEP_INTERRUPT or STEP_ABORT. */
static void take_diversion(struct decoder *decoder, enum step_kind kind, uint64_t from)
{
	struct pt_packet packet;
	bool ends = packet_stream_take(&decoder->stream, ppt_tip_pgd, &packet);

	if (!ends && !packet_stream_take(&decoder->stream, ppt_tip, &packet)) {
		fail_unless_cut_off(decoder, DECODE_CORRUPT);
		return;
	}
	/* Erratum BDM64: the branch before an abort may be reported with a wrong target. */
	if (kind == STEP_ABORT && decoder->pt->errata.bdm64)
		try_reach(decoder, from);
	else if (!reach(decoder, from))
		return;
	/* Erratum SKD022: a VM entry that turns tracing off has a FUP, although it has run. */
	if (ends && is_at_vm_entry(&decoder->walker)) {
		take_disable(decoder, packet.payload.ip.ip);
		return;
	}
	read_time(decoder);
	walker_divert(&decoder->walker, kind, packet.payload.ip.ip, ends);
	enter_next_mode(decoder);
}

/* The address in the FUP that belongs to the last packet, or 0. */
static uint64_t take_own_address(struct decoder *decoder)
{
	struct pt_packet packet;

	return packet_stream_take(&decoder->stream, ppt_fup, &packet) ? packet.payload.ip.ip : 0;
}

/* Errata BDM70 and APL12: a FUP at a PSB or after an OVF may come while tracing is still off. */
static void synchronize(struct decoder *decoder, uint64_t address)
{
	struct packet_stream ahead = decoder->stream;
	struct pt_packet packet;

	if (address && decoder->pt->has_branches &&
	    !packet_stream_take(&ahead, ppt_tip_pge, &packet))
		begin(decoder, STEP_SYNC, address);
}

static void take_transaction(struct decoder *decoder, bool aborted)
{
	uint64_t address = take_own_address(decoder);

	if (decoder->overflowed)
		synchronize(decoder, address);
	if (aborted && address && decoder->walker.site)
		take_diversion(decoder, STEP_ABORT, address);
}

/* Without an address, the packet belongs to the next PTWRITE instruction. */
static void take_ptwrite(struct decoder *decoder, const struct pt_packet_ptw *packet)
{
	struct walker *walker = &decoder->walker;
	uint64_t address = packet->ip ? take_own_address(decoder) : 0;

	if (!walker->site) {
		read_time(decoder);
		walker_note(walker, STEP_PTWRITE, address)->value = packet->payload;
		return;
	}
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
			    .value = packet->payload,
			    .kind = STEP_PTWRITE};

	read_time(decoder);
	walker_run(walker, STEP_ONWARD, site_end(walker->site));
	walker_flush(walker);
	step.time = walker->time;
	VECTOR_PUSH(walker->steps, step);
}

static void take_power_event(struct decoder *decoder, const struct pt_packet *packet)
{
	uint64_t address = power_packet_address(decoder->stream, *packet);

	if (address && packet->type == ppt_exstop)
		take_own_address(decoder);
	if (!decoder->pt->has_power_events ||
	    (address && decoder->walker.site && !reach(decoder, address)))
		return;
	read_time(decoder);
	walker_note(&decoder->walker, STEP_POWER, address)->power = power_packet_event(packet);
}

/*
 * The CPU says where it goes on, so an overflow costs only what it dropped. By erratum SKD010 the
 * FUP may be missing, and by APL11 a TIP.PGD may follow.
 */
static void take_branch_unplaced(struct decoder *decoder, const struct pt_packet *packet)
{
	if (packet->type == ppt_tip_pgd)
		decoder->overflowed = false;
	else if (!decoder->overflowed)
		fail(decoder, DECODE_CORRUPT);
	else if (packet->type == ppt_fup || packet->type == ppt_tip)
		synchronize(decoder, packet->payload.ip.ip);
}

static void take_branch(struct decoder *decoder, const struct pt_packet *packet)
{
	const struct pt_packet_tnt *tnt = &packet->payload.tnt;

	if (!decoder->walker.site)
		take_branch_unplaced(decoder, packet);
	else if (packet->type == ppt_tip)
		take_target(decoder, &packet->payload.ip);
	else if (packet->type == ppt_tip_pgd)
		take_disable(decoder, packet->payload.ip.ip);
	else if (packet->type == ppt_fup)
		take_diversion(decoder, STEP_INTERRUPT, packet->payload.ip.ip);
	else
		take_outcomes(decoder, 1ULL << tnt->bit_size | tnt->payload);
}

static void take_packet(struct decoder *decoder, const struct pt_packet *packet)
{
	decoder->untraced = 0;
	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
	case ppt_tip:
	case ppt_tip_pgd:
	case ppt_fup:
		take_branch(decoder, packet);
		decoder->last_branch = decoder->stream.reader.at;
		break;
	case ppt_tip_pge:
		if (packet->payload.ip.ipc != pt_ipc_suppressed)
			take_enable(decoder, packet->payload.ip.ip);
		else
			fail(decoder, DECODE_CORRUPT);
		decoder->last_branch = decoder->stream.reader.at;
		break;
	case ppt_ovf:
		walker_fail(&decoder->walker, DECODE_OVERFLOW);
		decoder->overflowed = true;
		break;
	case ppt_mode:
		take_transaction(decoder, packet->payload.mode.bits.tsx.abrt);
		break;
	case ppt_ptw:
		take_ptwrite(decoder, &packet->payload.ptw);
		break;
	case ppt_mwait:
	case ppt_pwre:
	case ppt_exstop:
	case ppt_pwrx:
	case ppt_cbr:
		take_power_event(decoder, packet);
		break;
	default:
		fail(decoder, DECODE_CORRUPT);
	}
}

static void follow_packets(struct decoder *decoder)
{
	struct packet_reader *reader = &decoder->stream.reader;
	struct pt_packet packet;

	while (!decoder->failed) {
		uint64_t outcomes =
			decoder->walker.site ? packet_reader_take_short_tnts(reader) : 1;

		if (outcomes > 1) {
			take_outcomes(decoder, outcomes);
			decoder->last_branch = reader->at;
		} else if (decoder->walker.site &&
			   packet_stream_take_short_tip(&decoder->stream, &packet.payload.ip)) {
			take_target(decoder, &packet.payload.ip);
			decoder->untraced = 0;
			decoder->last_branch = reader->at;
		} else if (packet_stream_next(&decoder->stream, &packet)) {
			take_packet(decoder, &packet);
		} else {
			return;
		}
	}
}

/* Takes in the CPU's state from the sync point, and leaves the stream to end at `end`. */
static void start_stream(struct decoder *decoder, const struct sync_point *start, size_t end)
{
	struct packet_stream *stream = &decoder->stream;
	struct pt_packet packet;

	*stream =
		(struct packet_stream){.reader = stream->reader, .clock.rates = decoder->pt->rates};
	stream->reader.at = start->start + PSB_SIZE;
	stream->reader.end = start->end;
	stream->next_mode = ptem_64bit;
	while (packet_stream_next(stream, &packet))
		continue;
	stream->reader.end = MAX(end, stream->reader.at);
	decoder->last_branch = stream->reader.at;
}

/* `next` is NULL at the end of the trace: nothing is known to have run after its last packet. */
static void decode_segment(struct decoder *decoder, size_t end, const struct sync_point *start,
			   const struct sync_point *next)
{
	struct walker *walker = &decoder->walker;
	bool timed = decoder->setup->timed && next && next->counter;
	uint64_t next_time =
		timed ? pt_setup_time(decoder->setup, next->counter, decoder->reference)
		      : UINT64_MAX;

	walker->site = NULL;
	walker->return_count = 0;
	decoder->failed = decoder->overflowed = false;
	decoder->untraced = 0;
	decoder->time_limit = UINT64_MAX;
	set_counter(decoder, start->counter);

	uint64_t start_time = walker->time;

	if (next_time > start_time)
		decoder->time_limit = next_time;
	start_stream(decoder, start, end);
	enter_next_mode(decoder);
	synchronize(decoder, start->tracing ? start->address : 0);
	follow_packets(decoder);
	/* A PSB can fall anywhere in a block. The instructions before it are this segment's. */
	decoder->untraced = 0;
	if (walker->site && next && next->tracing)
		reach(decoder, next->address);
	walker_flush(walker);
	if (timed && start_time - MIN(next_time, start_time) > CLOCK_SLACK) {
		walker_fail(walker, DECODE_CLOCK_RESET);
		walker_set_time(walker, next_time);
	}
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
		.stream.reader = packet_reader_over(bytes, piece->bytes.size),
	};
	struct sync_point start, next;
	bool more = sync_point_find(bytes, piece->bytes.size, 0, &start) && start.complete;

	decoder.stream.reader.splits_cyc = decoder.pt->errata.skd007;
	walker_set_time(&decoder.walker, pt_piece_start_time(request->file, piece));
	walker_find_task(&decoder.walker, true);
	/* Snapshots start in mid-packet, and so may what follows a loss that has been reported. */
	if (!(piece->first && (decoder.setup->snapshot || piece->stretch > 1)) &&
	    !only_padding(bytes, more ? start.start : piece->size))
		walker_fail(&decoder.walker, piece->first ? DECODE_LOST : DECODE_CORRUPT);

	for (; more && start.start < piece->size; start = next) {
		bool found = sync_point_find(bytes, piece->bytes.size, start.end, &next);

		more = found && next.complete;
		decode_segment(&decoder, found ? next.start : piece->size, &start,
			       more ? &next : NULL);
	}
	if (piece->last && piece->source.lost_after)
		walker_fail(&decoder.walker, piece->source.blocked ? DECODE_BLOCKED : DECODE_LOST);
	packet_reader_clear(&decoder.stream.reader);
}
