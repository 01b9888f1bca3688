/* Finding PSB..PSBEND in raw Intel PT bytes, with no decoder. */
#include "common/host/intel_pt.h"

#define PSB_SIZE 16
#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"

enum {
	OPCODE_PAD = 0x00,
	OPCODE_EXTENDED = 0x02,
	OPCODE_TSC = 0x19,
	OPCODE_FUP = 0x1d, /* in the low five bits */
	OPCODE_MTC = 0x59,
	OPCODE_MODE = 0x99,
	EXTENDED_CBR = 0x03,
	EXTENDED_PSBEND = 0x23,
	EXTENDED_PIP = 0x43,
	EXTENDED_TMA = 0x73,
	EXTENDED_MNT = 0xc3,
	EXTENDED_VMCS = 0xc8,
	EXTENDED_OVF = 0xf3,
};

static size_t extended_size(uint8_t opcode)
{
	switch (opcode) {
	case EXTENDED_PSBEND:
	case EXTENDED_OVF:
		return 2;
	case EXTENDED_CBR:
		return 4;
	case EXTENDED_TMA:
	case EXTENDED_VMCS:
		return 7;
	case EXTENDED_PIP:
		return 8;
	case EXTENDED_MNT:
		return 11;
	default:
		return 0;
	}
}

/* Bit 2 of a CYC's first byte, and bit 0 of each later one, say that another follows. */
static size_t cyc_size(const uint8_t *at, size_t left)
{
	size_t size = 1;

	for (bool more = at[0] & 4; more; more = at[size++] & 1)
		if (size == left)
			return 0;
	return size;
}

/* 0 for a packet that has no place between PSB and PSBEND. */
static size_t packet_size(const uint8_t *at, size_t left)
{
	static const uint8_t fup_sizes[8] = {1, 3, 5, 7, 7, 0, 9, 0};

	if (at[0] == OPCODE_PAD)
		return 1;
	/* Erratum SKZ84: a TMA that has reserved bits set has a byte too many. */
	if (at[0] == OPCODE_EXTENDED && left > 6 && at[1] == EXTENDED_TMA && at[6] > 1)
		return 8;
	if (at[0] == OPCODE_EXTENDED)
		return left > 1 ? extended_size(at[1]) : 0;
	if (at[0] == OPCODE_TSC)
		return 8;
	if (at[0] == OPCODE_MTC || at[0] == OPCODE_MODE)
		return 2;
	if ((at[0] & 0x1f) == OPCODE_FUP)
		return fup_sizes[at[0] >> 5];
	return (at[0] & 3) == 3 ? cyc_size(at, left) : 0;
}

/*
 * The packet before a PSB can end in the PSB's own two bytes. That match is followed by more of
 * the pattern, which is no packet here, so only the true PSB passes.
 */
static bool read_sync(const uint8_t *data, size_t size, size_t start, struct aux_sync *ret)
{
	uint64_t counter = 0;

	for (size_t at = start + PSB_SIZE, length; at < size; at += length) {
		length = packet_size(data + at, size - at);
		if (!length || length > size - at)
			return false;
		if (data[at] == OPCODE_TSC)
			memcpy(&counter, data + at + 1, length - 1);
		/* An overflow takes the place of a PSBEND that it swallowed. */
		if (data[at] == OPCODE_EXTENDED &&
		    (data[at + 1] == EXTENDED_PSBEND || data[at + 1] == EXTENDED_OVF)) {
			*ret = (struct aux_sync){start, at + length, counter};
			return true;
		}
	}
	return false;
}

bool intel_pt_find_first_sync(const void *data, size_t size, struct aux_sync *ret)
{
	const uint8_t *bytes = data;

	for (size_t from = 0; from < size; from++) {
		const uint8_t *found = memmem(bytes + from, size - from, PSB, PSB_SIZE);

		if (!found)
			break;
		from = (size_t)(found - bytes);
		if (read_sync(bytes, size, from, ret))
			return true;
	}
	return false;
}

bool intel_pt_find_last_sync(const void *data, size_t size, struct aux_sync *ret)
{
	const uint8_t *bytes = data;

	for (size_t before = size; before >= PSB_SIZE;) {
		const uint8_t *last = memrchr(bytes + PSB_SIZE - 1, 0x82, before - (PSB_SIZE - 1));

		if (!last)
			break;
		before = (size_t)(last - bytes);

		size_t start = before - (PSB_SIZE - 1);

		if (memcmp(bytes + start, PSB, PSB_SIZE) == 0 && read_sync(bytes, size, start, ret))
			return true;
	}
	return false;
}
