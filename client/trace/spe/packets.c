#include "client/trace/spe/packets.h"

#include "common/host/arm_spe_record.h"

#include <inttypes.h>

#define KIND_DAMAGE SPE_PACKET_KINDS

static const char *const names[PACKET_KINDS_MAX] = {
	[SPE_PADDING] = "PAD",	      [SPE_END] = "END",
	[SPE_TIMESTAMP] = "TS",	      [SPE_EVENTS] = "EV",
	[SPE_DATA_SOURCE] = "SOURCE", [SPE_CONTEXT] = "CONTEXT",
	[SPE_OPERATION] = "OP",	      [SPE_ADDRESS] = "ADDRESS",
	[SPE_COUNTER] = "LAT",	      [KIND_DAMAGE] = "BAD",
};

static const char *const index_names[SPE_PACKET_KINDS][4] = {
	[SPE_CONTEXT] = {"el1", "el2"},
	[SPE_OPERATION] = {"other", "memory", "branch"},
	[SPE_ADDRESS] = {"pc", "target", "data", "physical"},
	[SPE_COUNTER] = {"total", "issue", "translation"},
};

static void describe(const struct spe_packet *packet, struct buffer *out)
{
	const char *const *known = index_names[packet->kind];
	bool is_virtual = packet->kind == SPE_ADDRESS && packet->index < SPE_ADDRESS_PHYSICAL;

	if (packet->index < ARRAY_SIZE(index_names[0]) && known[packet->index])
		buffer_printf(out, "%s ", known[packet->index]);
	else if (known[0])
		buffer_printf(out, "#%u ", packet->index);
	if (packet->kind == SPE_COUNTER || packet->kind == SPE_CONTEXT)
		buffer_printf(out, "%" PRIu64, packet->payload);
	else if (packet->kind > SPE_END)
		buffer_printf(out, "0x%" PRIx64,
			      is_virtual ? spe_virtual_address(packet->payload) : packet->payload);
}

static size_t scan_packets(struct packet_scan *scan)
{
	size_t at = 0;

	while (at < scan->size) {
		struct spe_packet packet;
		enum spe_status status =
			spe_packet_read(scan->bytes + at, scan->size - at, &packet);

		if (status == SPE_CUT_SHORT)
			break;
		if (status == SPE_WHOLE && scan->detail)
			describe(&packet, scan->detail);
		scan->take(scan, at, status == SPE_WHOLE ? packet.kind : KIND_DAMAGE);
		at += status == SPE_WHOLE ? packet.size : 1;
	}
	return at;
}

const struct trace_decoder arm_spe_decoder = {.scan_packets = scan_packets, .packet_names = names};
