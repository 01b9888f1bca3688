#include "client/trace/pt/packet_stream.h"

static void expand_address(struct packet_stream *stream, struct pt_packet_ip *packet)
{
	stream->last_address = packet_address(packet, stream->last_address);
	packet->ip = packet->ipc == pt_ipc_suppressed ? 0 : stream->last_address;
}

/* Returns whether it is one to pass on. */
static bool take_in(struct packet_stream *stream, struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
	case ppt_fup:
		expand_address(stream, &packet->payload.ip);
		return true;
	case ppt_psb:
	case ppt_ovf:
		stream->last_address = 0;
		stream->next_mode = ptem_unknown;
		return true;
	case ppt_tsc:
	case ppt_tma:
	case ppt_mtc:
	case ppt_cyc:
	case ppt_cbr:
		packet_clock_advance(&stream->clock, packet);
		return packet->type == ppt_cbr;
	case ppt_mode:
		if (packet->payload.mode.leaf != pt_mol_exec)
			return true;
		stream->next_mode = pt_get_exec_mode(&packet->payload.mode.bits.exec);
		return false;
	case ppt_pip:
		stream->last_pip = stream->reader.at;
		return false;
	case ppt_pad:
	case ppt_vmcs:
	case ppt_mnt:
	case ppt_stop:
		return false;
	default:
		return true;
	}
}

bool packet_stream_next(struct packet_stream *stream, struct pt_packet *ret)
{
	while (packet_reader_next(&stream->reader, ret))
		if (take_in(stream, ret))
			return true;
	return false;
}

bool packet_stream_take(struct packet_stream *stream, enum pt_packet_type type,
			struct pt_packet *ret)
{
	struct packet_stream ahead = *stream;

	while (packet_stream_next(&ahead, ret)) {
		if (ret->type == type) {
			*stream = ahead;
			return true;
		}
		if (ret->type != ppt_cbr)
			break;
	}
	return false;
}
