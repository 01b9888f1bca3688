#include "client/trace/pt/packets.h"

#include "client/trace/pt/packet_reader.h"
#include "client/trace/pt/sync_point.h"

#include <inttypes.h>

/* Beside libipt's types, which have one for both MODE packets and two for TNT. */
enum { KIND_TSX = ppt_ptw + 1, KIND_BAD };

const char *const pt_packet_names[PACKET_KINDS_MAX] = {
	[KIND_BAD] = "BAD",	   [PACKET_PADDING] = "PAD",  [ppt_psb] = "PSB",
	[ppt_psbend] = "PSBEND",   [ppt_fup] = "FUP",	      [ppt_tip] = "TIP",
	[ppt_tip_pge] = "TIP.PGE", [ppt_tip_pgd] = "TIP.PGD", [ppt_tnt_8] = "TNT",
	[ppt_mode] = "MODE.Exec",  [KIND_TSX] = "MODE.TSX",   [ppt_pip] = "PIP",
	[ppt_vmcs] = "VMCS",	   [ppt_cbr] = "CBR",	      [ppt_tsc] = "TSC",
	[ppt_tma] = "TMA",	   [ppt_mtc] = "MTC",	      [ppt_cyc] = "CYC",
	[ppt_stop] = "TraceSTOP",  [ppt_ovf] = "OVF",	      [ppt_mnt] = "MNT",
	[ppt_exstop] = "EXSTOP",   [ppt_mwait] = "MWAIT",     [ppt_pwre] = "PWRE",
	[ppt_pwrx] = "PWRX",	   [ppt_ptw] = "PTWRITE",
};

static unsigned kind_of(const struct pt_packet *packet)
{
	if (packet->type == ppt_mode && packet->payload.mode.leaf == pt_mol_tsx)
		return KIND_TSX;
	if (packet->type == ppt_tnt_64)
		return ppt_tnt_8;
	if (packet->type == ppt_pad)
		return PACKET_PADDING;
	if (packet->type == ppt_invalid || packet->type > ppt_ptw || !pt_packet_names[packet->type])
		return KIND_BAD;
	return packet->type;
}

static void describe(const struct pt_packet *packet, struct packet_scan *scan)
{
	struct buffer *out = scan->detail;
	const __typeof__(packet->payload) *payload = &packet->payload;

	switch (kind_of(packet)) {
	case ppt_psb:
		scan->last_address = 0;
		break;
	case ppt_tnt_8:
		for (unsigned bit = payload->tnt.bit_size; bit-- > 0;)
			buffer_add_char(out, payload->tnt.payload >> bit & 1 ? 'T' : 'N');
		break;
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		scan->last_address = packet_address(&payload->ip, scan->last_address);
		if (payload->ip.ipc != pt_ipc_suppressed)
			buffer_printf(out, "0x%" PRIx64, scan->last_address);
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

size_t pt_scan_packets(struct packet_scan *scan)
{
	AUTO_CLEAR(packet_reader_clear)
	struct packet_reader reader = packet_reader_over(scan->bytes, scan->size);

	for (;;) {
		struct sync_point point;
		struct pt_packet packet;

		if (!scan->in_sync) {
			scan->in_sync = sync_point_find(scan->bytes, scan->size, reader.at, &point);
			if (!scan->in_sync)
				return MAX(reader.at + PSB_SIZE, scan->size) - PSB_SIZE;
			reader.at = point.start;
		}
		if (!packet_reader_next(&reader, &packet))
			return reader.at;
		scan->in_sync = packet.type != ppt_invalid;
		if (scan->detail)
			describe(&packet, scan);
		scan->take(scan, reader.at - packet.size, kind_of(&packet));
	}
}
