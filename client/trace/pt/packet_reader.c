#include "client/trace/pt/packet_reader.h"

#include "common/base/memory.h"

#define OVF "\x02\xf3"
#define TMA "\x02\x73"
#define TMA_SIZE 7

struct packet_reader packet_reader_over(const void *bytes, size_t size)
{
	/* libipt refuses a null pointer, which a piece that only marks a loss may have. */
	bytes = bytes ?: "";

	struct pt_config config = {
		.size = sizeof(config), .begin = (uint8_t *)bytes, .end = (uint8_t *)bytes + size};
	struct packet_reader reader = {
		.bytes = bytes, .end = size, .library = pt_pkt_alloc_decoder(&config)};

	if (!reader.library)
		abort();
	return reader;
}

void packet_reader_clear(struct packet_reader *reader)
{
	pt_pkt_free_decoder(reader->library);
}

static bool has_at(const struct packet_reader *reader, size_t offset, const char *opcode)
{
	return reader->at + offset + 2 <= reader->end &&
	       memcmp(reader->bytes + reader->at + offset, opcode, 2) == 0;
}

bool packet_reader_next(struct packet_reader *reader, struct pt_packet *ret)
{
	if (reader->at == reader->end || pt_pkt_sync_set(reader->library, reader->at) < 0)
		return false;

	int size = pt_pkt_next(reader->library, ret, sizeof(*ret));

	if (size == -pte_eos)
		return false;
	if (size == -pte_bad_packet && has_at(reader, 0, TMA)) {
		/* Erratum SKZ84: a guest's TMA may hold nonsense, and has a byte too many. */
		*ret = (struct pt_packet){.type = ppt_pad, .size = TMA_SIZE + 1};
	} else if (size <= 0) {
		*ret = (struct pt_packet){.type = ppt_invalid, .size = 1};
	} else if (ret->type == ppt_cyc && size == 2 && reader->splits_cyc &&
		   has_at(reader, 1, OVF)) {
		/* Erratum SKD007: an OVF may take the place of the rest of a CYC. */
		*ret = (struct pt_packet){.type = ppt_pad, .size = 1};
	}
	if (ret->size > reader->end - reader->at)
		return false;
	reader->at += ret->size;
	return true;
}
