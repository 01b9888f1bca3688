/* The packets that tell what happened. Those that only change the CPU's state are taken in. */
#pragma once

#include "client/trace/pt/clock.h"
#include "client/trace/pt/packet_reader.h"

/* A copy looks ahead, and leaves the original as it was. */
struct packet_stream {
	struct packet_reader reader;
	struct packet_clock clock;
	uint64_t last_address;
	enum pt_exec_mode next_mode; /* at the next packet's address; ptem_unknown for the same */
	size_t last_pip; /* the offset past the last PIP, which follows a write to CR3 */
};

/* An IP packet's `payload.ip.ip` is the whole address, or 0 if it has none. False at the end. */
bool packet_stream_next(struct packet_stream *stream, struct pt_packet *ret);
/* Takes the next packet only if it has this type. A CBR before it is passed over. */
bool packet_stream_take(struct packet_stream *stream, enum pt_packet_type type,
			struct pt_packet *ret);

/* Takes the next packet if it is a TIP of 2, 4 or 6 bytes of address, as nearly all are. */
static inline bool packet_stream_take_short_tip(struct packet_stream *stream,
						struct pt_packet_ip *ret)
{
	struct packet_reader *reader = &stream->reader;
	const uint8_t *bytes = reader->bytes + reader->at;

	if (reader->end - reader->at <= sizeof(ret->ip) || (bytes[0] & 0x9f) != 0x0d ||
	    bytes[0] < 0x20)
		return false;

	unsigned words = bytes[0] >> 5;

	memcpy(&ret->ip, bytes + 1, sizeof(ret->ip));
	ret->ipc = words;
	ret->ip &= (1ULL << 16 * words) - 1;
	ret->ip = stream->last_address = packet_address(ret, stream->last_address);
	reader->at += 1 + 2 * words;
	return true;
}
