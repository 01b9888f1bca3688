#include "client/views/dump/packet_dump.h"

#include "client/trace/pt/stream.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <stdio.h>

#define READ_SIZE (256 * KIB)

/* Beside libipt's types, which have one for both MODE packets and two for TNT. */
enum { KIND_TSX = ppt_ptw + 1, KIND_COUNT };

static const char *const names[KIND_COUNT] = {
	[ppt_invalid] = "BAD",	   [ppt_pad] = "PAD",	      [ppt_psb] = "PSB",
	[ppt_psbend] = "PSBEND",   [ppt_fup] = "FUP",	      [ppt_tip] = "TIP",
	[ppt_tip_pge] = "TIP.PGE", [ppt_tip_pgd] = "TIP.PGD", [ppt_tnt_8] = "TNT",
	[ppt_mode] = "MODE.Exec",  [KIND_TSX] = "MODE.TSX",   [ppt_pip] = "PIP",
	[ppt_vmcs] = "VMCS",	   [ppt_cbr] = "CBR",	      [ppt_tsc] = "TSC",
	[ppt_tma] = "TMA",	   [ppt_mtc] = "MTC",	      [ppt_cyc] = "CYC",
	[ppt_stop] = "TraceSTOP",  [ppt_ovf] = "OVF",	      [ppt_mnt] = "MNT",
	[ppt_exstop] = "EXSTOP",   [ppt_mwait] = "MWAIT",     [ppt_pwre] = "PWRE",
	[ppt_pwrx] = "PWRX",	   [ppt_ptw] = "PTWRITE",
};

/* Where the packets of one buffer have got to. */
struct position {
	struct buffer bytes;   /* that are in no packet yet */
	uint64_t offset;       /* of the first of them, in the life of the buffer */
	uint64_t last_address; /* which the next IP packet builds on */
	bool in_sync;	       /* at the start of a packet */
};

struct packet_dump {
	enum packet_listing listing;
	uint64_t counts[KIND_COUNT];
	struct flat_map positions;	   /* by the buffer's index */
	struct perfdata_aux_chunks chunks; /* of the current file */
	size_t chunks_done;
	struct buffer detail;
};

struct packet_dump *packet_dump_new(enum packet_listing listing)
{
	struct packet_dump *dump = NEW(struct packet_dump);

	dump->listing = listing;
	return dump;
}

void packet_dump_free(struct packet_dump *dump)
{
	FLAT_MAP_EACH(slot, &dump->positions) {
		buffer_clear(&((struct position *)slot->pointer)->bytes);
		free(slot->pointer);
	}
	flat_map_clear(&dump->positions);
	VECTOR_CLEAR(&dump->chunks);
	buffer_clear(&dump->detail);
	free(dump);
}

static unsigned kind_of(const struct pt_packet *packet)
{
	if (packet->type == ppt_mode && packet->payload.mode.leaf == pt_mol_tsx)
		return KIND_TSX;
	if (packet->type == ppt_tnt_64)
		return ppt_tnt_8;
	return packet->type < KIND_COUNT - 1 && names[packet->type] ? packet->type : ppt_invalid;
}

static void describe(const struct pt_packet *packet, struct position *position, struct buffer *out)
{
	const __typeof__(packet->payload) *payload = &packet->payload;

	switch (kind_of(packet)) {
	case ppt_psb:
		position->last_address = 0;
		break;
	case ppt_tnt_8:
		for (unsigned bit = payload->tnt.bit_size; bit-- > 0;)
			buffer_add_char(out, payload->tnt.payload >> bit & 1 ? 'T' : 'N');
		break;
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		position->last_address = packet_address(&payload->ip, position->last_address);
		if (payload->ip.ipc != pt_ipc_suppressed)
			buffer_printf(out, "0x%" PRIx64, position->last_address);
		break;
	case ppt_mode:
		buffer_printf(out, "%d-bit",
			      payload->mode.bits.exec.csl   ? 64
			      : payload->mode.bits.exec.csd ? 32
							    : 16);
		break;
	case KIND_TSX:
		buffer_printf(out, "inside %d, aborted %d", payload->mode.bits.tsx.intx,
			      payload->mode.bits.tsx.abrt);
		break;
	case ppt_pip:
		buffer_printf(out, "cr3 0x%" PRIx64 "%s", payload->pip.cr3,
			      payload->pip.nr ? ", in a guest" : "");
		break;
	case ppt_vmcs:
		buffer_printf(out, "0x%" PRIx64, payload->vmcs.base);
		break;
	case ppt_cbr:
		buffer_printf(out, "%u", payload->cbr.ratio);
		break;
	case ppt_tsc:
		buffer_printf(out, "0x%" PRIx64, payload->tsc.tsc);
		break;
	case ppt_tma:
		buffer_printf(out, "ctc 0x%x, fc 0x%x", payload->tma.ctc, payload->tma.fc);
		break;
	case ppt_mtc:
		buffer_printf(out, "0x%x", payload->mtc.ctc);
		break;
	case ppt_cyc:
		buffer_printf(out, "%" PRIu64, payload->cyc.value);
		break;
	case ppt_mnt:
		buffer_printf(out, "0x%" PRIx64, payload->mnt.payload);
		break;
	case ppt_mwait:
		buffer_printf(out, "hints 0x%x, extensions 0x%x", payload->mwait.hints,
			      payload->mwait.ext);
		break;
	case ppt_pwre:
		buffer_printf(out, "state %u.%u", payload->pwre.state, payload->pwre.sub_state);
		break;
	case ppt_pwrx:
		buffer_printf(out, "last %u, deepest %u", payload->pwrx.last,
			      payload->pwrx.deepest);
		break;
	case ppt_ptw:
		buffer_printf(out, "0x%" PRIx64, payload->ptw.payload);
		break;
	default:
		break;
	}
}

static void take_packet(struct packet_dump *dump, struct position *position, size_t at,
			const struct pt_packet *packet)
{
	const char *name = names[kind_of(packet)];

	dump->counts[kind_of(packet)]++;
	if (dump->listing == PACKETS_COUNTED || packet->type == ppt_pad)
		return;
	dump->detail.size = 0;
	describe(packet, position, &dump->detail);
	if (dump->listing == PACKETS_AS_JSON)
		printf("{\"type\":\"packet\",\"offset\":%" PRIu64
		       ",\"name\":\"%s\",\"detail\":\"%s\"}\n",
		       position->offset + at, name, buffer_text(&dump->detail));
	else
		printf("    %08" PRIx64 "  %-*s%s\n", position->offset + at,
		       dump->detail.size ? 10 : 0, name, buffer_text(&dump->detail));
}

/* Leaves a packet that is cut short for the bytes that follow. */
static void take_bytes(struct packet_dump *dump, struct position *position)
{
	struct buffer *bytes = &position->bytes;
	size_t at = 0;

	if (!bytes->size)
		return;

	struct pt_packet_decoder *decoder = packet_decoder_new(bytes->data, bytes->size);

	for (;;) {
		struct sync_point point;
		struct pt_packet packet;

		if (!position->in_sync) {
			position->in_sync = sync_point_find(bytes->data, bytes->size, at, &point);
			at = position->in_sync ? point.start
					       : MAX(at + PSB_SIZE, bytes->size) - PSB_SIZE;
			if (!position->in_sync || pt_pkt_sync_set(decoder, at) < 0)
				break;
		}

		int size = pt_pkt_next(decoder, &packet, sizeof(packet));

		if (size == -pte_eos)
			break;
		position->in_sync = size > 0;
		take_packet(dump, position, at,
			    size > 0 ? &packet : &(struct pt_packet){.type = ppt_invalid});
		at += size > 0 ? (size_t)size : 1;
	}
	pt_pkt_free_decoder(decoder);
	memmove(bytes->data, bytes->data + at, bytes->size - at);
	bytes->size -= at;
	position->offset += at;
}

/* Without its padding, which only the offset of the buffer's next chunk reveals. */
static uint64_t true_size(struct packet_dump *dump, const struct perfdata_reader *reader,
			  const struct perfdata_aux_chunk *chunk)
{
	struct perfdata_aux_chunks *chunks = &dump->chunks;

	if (dump->chunks_done == chunks->count) {
		dump->chunks_done = chunks->count = 0;
		perfdata_reader_list_aux(reader, chunks);
	}
	dump->chunks_done += dump->chunks_done < chunks->count;
	for (size_t i = dump->chunks_done; i < chunks->count; i++) {
		uint64_t padding = chunk_padding(chunk, &chunks->items[i]);

		if (chunks->items[i].index == chunk->index)
			return chunk->size -
			       (padding <= CHUNK_PADDING_MAX ? MIN(padding, chunk->size) : 0);
	}
	return chunk->size;
}

struct error *packet_dump_chunk(struct packet_dump *dump, const struct perfdata_reader *reader,
				const struct perfdata_aux_chunk *chunk)
{
	struct extent extent = {.fd = perfdata_reader_fd(reader),
				.file_offset = chunk->file_offset,
				.size = true_size(dump, reader, chunk)};
	struct position *position = flat_map_get_pointer(&dump->positions, chunk->index);

	if (!position) {
		position = NEW(struct position);
		flat_map_put_pointer(&dump->positions, chunk->index, position);
	}
	if (position->offset + position->bytes.size != chunk->offset) {
		position->in_sync = false;
		position->bytes.size = 0;
		position->offset = chunk->offset;
	}
	for (uint64_t offset = 0; offset < extent.size; offset += READ_SIZE) {
		TRY(extent_read(&extent, offset, MIN(extent.size - offset, READ_SIZE),
				&position->bytes));
		take_bytes(dump, position);
	}
	return NULL;
}

void packet_dump_sample(struct packet_dump *dump, struct cursor trace)
{
	struct position position = {0};

	buffer_add(&position.bytes, trace.at, trace.left);
	take_bytes(dump, &position);
	buffer_clear(&position.bytes);
}

struct json_object *packet_dump_counts(const struct packet_dump *dump)
{
	struct json_object *counts = json_object_new_object();

	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		if (dump->counts[kind])
			json_set_u64(counts, names[kind], dump->counts[kind]);
	return counts;
}
