#include "client/trace/pt/sync_point.h"

#include "client/trace/pt/packet_reader.h"
#include "common/base/memory.h"

/* No CPU writes nearly as much between PSB and PSBEND. */
#define SYNC_POINT_SIZE_MAX 1024

static const uint8_t psb[PSB_SIZE] = {0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82,
				      0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82};

/* False for a packet that can't be part of a sync point, and so ends it. */
static bool take_packet(struct sync_point *point, const struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_fup:
		point->tracing = packet->payload.ip.ipc != pt_ipc_suppressed;
		point->address = packet_address(&packet->payload.ip, 0);
		return true;
	case ppt_tsc:
		point->counter = packet->payload.tsc.tsc;
		return true;
	case ppt_mode:
	case ppt_pad:
	case ppt_pip:
	case ppt_vmcs:
	case ppt_cbr:
	case ppt_tma:
	case ppt_mtc:
	case ppt_cyc:
	case ppt_mnt:
		return true;
	default:
		return false;
	}
}

static void read_state(const uint8_t *bytes, size_t size, struct sync_point *point)
{
	size_t available = MIN(size - point->end, SYNC_POINT_SIZE_MAX);
	AUTO_CLEAR(packet_reader_clear)
	struct packet_reader reader = packet_reader_over(bytes + point->end, available);
	struct pt_packet packet;
	bool more;

	while ((more = packet_reader_next(&reader, &packet)) && take_packet(point, &packet))
		point->end += packet.size;
	if (more && packet.type == ppt_psbend)
		point->end += packet.size;
	point->complete = more || available == SYNC_POINT_SIZE_MAX;
}

bool sync_point_find(const void *bytes, size_t size, size_t from, struct sync_point *ret)
{
	const uint8_t *begin = bytes;
	const uint8_t *found =
		from < size ? memmem(begin + from, size - from, psb, PSB_SIZE) : NULL;

	if (!found)
		return false;

	/* The packet before it may end in the same two bytes. */
	size_t end = (size_t)(found - begin) + PSB_SIZE;

	while (end + 2 <= size && memcmp(begin + end, psb, 2) == 0)
		end += 2;
	*ret = (struct sync_point){.start = end - PSB_SIZE, .end = end};
	read_state(begin, size, ret);
	return true;
}
