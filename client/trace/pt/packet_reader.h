/* Takes packets from the bytes of a trace, one at a time, and mends those that errata damage. */
#pragma once

#include "common/base/memory.h"

#include <intel-pt.h>

/* Each has up to 6 outcomes, and together they fit in a word. */
#define SHORT_TNTS_MAX 10

/* A copy reads on by itself, until the original is cleared. */
struct packet_reader {
	const uint8_t *bytes;
	size_t at, end;	 /* offsets; the owner may move them */
	bool splits_cyc; /* erratum SKD007 */
	struct pt_packet_decoder *library;
};

struct packet_reader packet_reader_over(const void *bytes, size_t size);
void packet_reader_clear(struct packet_reader *reader);

/* False at the end, or at a packet that is cut short. A byte of damage is a ppt_invalid. */
bool packet_reader_next(struct packet_reader *reader, struct pt_packet *ret);

/* The address that an IP packet gives, when the previous one gave `last`. */
static inline uint64_t packet_address(const struct pt_packet_ip *packet, uint64_t last)
{
	switch (packet->ipc) {
	case pt_ipc_update_16:
		return (last & ~0xffffULL) | packet->ip;
	case pt_ipc_update_32:
		return (last & ~0xffffffffULL) | packet->ip;
	case pt_ipc_update_48:
		return (last & ~0xffffffffffffULL) | packet->ip;
	case pt_ipc_sext_48:
		return (uint64_t)((int64_t)(packet->ip << 16) >> 16);
	case pt_ipc_full:
		return packet->ip;
	default:
		return last;
	}
}

/* Most packets are TNTs of one byte. Takes a run of them, and gives their outcomes below a 1. */
static inline uint64_t packet_reader_take_short_tnts(struct packet_reader *reader)
{
	uint64_t outcomes = 1;
	size_t at = reader->at;

	for (size_t end = MIN(reader->end, at + SHORT_TNTS_MAX); at < end; at++) {
		unsigned byte = reader->bytes[at];

		if (byte & 1 || byte <= 2)
			break;

		int count = 30 - __builtin_clz(byte);

		outcomes = outcomes << count ^ byte >> 1 ^ 1U << count;
	}
	reader->at = at;
	return outcomes;
}
