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
