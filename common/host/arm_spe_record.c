#include "common/host/arm_spe_record.h"

#include "common/base/memory.h"

#define HEADER_END 0x01
/* Gives the address or counter that follows two more bits of index. */
#define HEADER_PREFIX 0x20
#define INDEX_BITS 3

static const struct {
	uint8_t mask, header, index_mask;
	enum spe_packet_kind kind;
} formats[] = {
	{0xf8, 0xb0, 7, SPE_ADDRESS},	{0xf8, 0x98, 7, SPE_COUNTER},
	{0xcf, 0x42, 0, SPE_EVENTS},	{0xfc, 0x48, 3, SPE_OPERATION},
	{0xff, 0x71, 0, SPE_TIMESTAMP}, {0xcf, 0x43, 0, SPE_DATA_SOURCE},
	{0xfc, 0x64, 3, SPE_CONTEXT},
};

enum spe_status spe_packet_read(const uint8_t *bytes, size_t size, struct spe_packet *ret)
{
	unsigned prefixed = (bytes[0] & 0xfc) == HEADER_PREFIX;

	if (size <= prefixed)
		return SPE_CUT_SHORT;

	uint8_t header = bytes[prefixed];

	*ret = (struct spe_packet){.size = 1 + prefixed};
	/* Early versions had a prefixed 0, which announced padding. */
	if (!header)
		return SPE_WHOLE;
	if (bytes[0] == HEADER_END) {
		ret->kind = SPE_END;
		return SPE_WHOLE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if ((header & formats[i].mask) != formats[i].header ||
		    (prefixed && formats[i].kind < SPE_ADDRESS))
			continue;

		unsigned payload_size = 1U << (header >> 4 & 3);

		if (size < ret->size + payload_size)
			return SPE_CUT_SHORT;
		memcpy(&ret->payload, bytes + ret->size, payload_size);
		ret->size += payload_size;
		ret->kind = formats[i].kind;
		ret->index = (prefixed ? (bytes[0] & 3U) << INDEX_BITS : 0) |
			     (header & formats[i].index_mask);
		return SPE_WHOLE;
	}
	return SPE_DAMAGED;
}

uint64_t spe_virtual_address(uint64_t payload)
{
	return (uint64_t)((int64_t)(payload << 8) >> 8);
}

static void take_address(struct spe_record *record, const struct spe_packet *packet)
{
	uint64_t address = spe_virtual_address(packet->payload);

	if (packet->index == SPE_ADDRESS_PC) {
		record->pc = address;
		record->kernel = packet->payload >> 61 & 3; /* the exception level */
	} else if (packet->index == SPE_ADDRESS_TARGET) {
		record->target = address;
	} else if (packet->index == SPE_ADDRESS_DATA) {
		record->data_address = address;
		record->has_data_address = true;
	}
}

static void take_packet(struct spe_record *record, const struct spe_packet *packet)
{
	record->packets |= 1U << packet->kind;
	switch (packet->kind) {
	case SPE_TIMESTAMP:
		record->counter = packet->payload;
		break;
	case SPE_EVENTS:
		record->events = packet->payload;
		break;
	case SPE_DATA_SOURCE:
		record->data_source = packet->payload;
		break;
	case SPE_CONTEXT:
		record->context = (uint32_t)packet->payload;
		break;
	case SPE_OPERATION:
		record->class = (uint8_t)packet->index;
		record->subclass = (uint8_t)packet->payload;
		break;
	case SPE_ADDRESS:
		take_address(record, packet);
		break;
	case SPE_COUNTER:
		if (packet->index == SPE_LATENCY_TOTAL)
			record->latency = (uint32_t)packet->payload;
		break;
	default:
		break;
	}
}

enum spe_status spe_record_read(const uint8_t *bytes, size_t size, struct spe_record *ret)
{
	uint32_t seen[SPE_PACKET_KINDS] = {0}; /* a bit for each index */
	struct spe_packet packet;

	*ret = (struct spe_record){0};
	do {
		if (ret->size >= SPE_RECORD_SIZE_MAX)
			return SPE_DAMAGED;
		if (ret->size == size)
			return SPE_CUT_SHORT;

		enum spe_status status =
			spe_packet_read(bytes + ret->size, size - ret->size, &packet);

		if (status != SPE_WHOLE)
			return status;
		ret->size += packet.size;
		if (packet.kind == SPE_PADDING)
			continue;
		/* A packet that comes twice belongs to another record: this one has lost its end.
		 */
		if (seen[packet.kind] & 1U << packet.index)
			return SPE_DAMAGED;
		seen[packet.kind] |= 1U << packet.index;
		take_packet(ret, &packet);
	} while (packet.kind != SPE_END && packet.kind != SPE_TIMESTAMP);
	return seen[SPE_ADDRESS] & 1U << SPE_ADDRESS_PC ? SPE_WHOLE : SPE_DAMAGED;
}

/* The order of packets is the CPU's choice, so a record is known by those that all must have. */
size_t spe_record_find(const uint8_t *bytes, size_t size)
{
	const unsigned needed = 1U << SPE_EVENTS | 1U << SPE_OPERATION | 1U << SPE_COUNTER;
	struct spe_record record;
	size_t at = 0;

	for (; at < size; at++)
		if (bytes[at] && spe_record_read(bytes + at, size - at, &record) == SPE_WHOLE &&
		    (record.packets & needed) == needed)
			break;
	return at;
}
