#include "client/trace/pt/sync_point.h"

#include "common/base/memory.h"

/* No CPU writes nearly as much between PSB and PSBEND. */
#define SYNC_POINT_SIZE_MAX 1024

static const uint8_t psb[PSB_SIZE] = {0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82,
				      0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82};

uint64_t packet_address(const struct pt_packet_ip *packet, uint64_t last)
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

struct pt_packet_decoder *packet_decoder_new(const void *bytes, size_t size)
{
	struct pt_config config = {
		.size = sizeof(config), .begin = (uint8_t *)bytes, .end = (uint8_t *)bytes + size};
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);

	if (!decoder)
		abort();
	(void)pt_pkt_sync_set(decoder, 0);
	return decoder;
}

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
		if (packet->payload.mode.leaf == pt_mol_exec)
			point->mode = pt_get_exec_mode(&packet->payload.mode.bits.exec);
		return true;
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
	struct pt_packet_decoder *decoder = packet_decoder_new(bytes + point->end, available);
	struct pt_packet packet;
	int status;

	while ((status = pt_pkt_next(decoder, &packet, sizeof(packet))) > 0 &&
	       take_packet(point, &packet))
		point->end += packet.size;
	if (status > 0 && packet.type == ppt_psbend)
		point->end += packet.size;
	point->complete = status != -pte_eos || available == SYNC_POINT_SIZE_MAX;
	pt_pkt_free_decoder(decoder);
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
