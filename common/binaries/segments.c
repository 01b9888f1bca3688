#include "common/binaries/segments.h"

#include <gelf.h>

void segments_read(Elf *elf, struct segments *ret)
{
	size_t count;
	GElf_Phdr header;

	*ret = (struct segments){0};
	if (elf_getphdrnum(elf, &count) != 0)
		return;
	for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++)
		if (header.p_type == PT_LOAD)
			VECTOR_PUSH(ret,
				    (struct elf_segment){header.p_offset, header.p_vaddr,
							 header.p_filesz, header.p_flags & PF_X});
}

void segments_clear(struct segments *segments)
{
	VECTOR_CLEAR(segments);
}

bool segments_address_of(const struct segments *segments, uint64_t offset, uint64_t *ret)
{
	const struct elf_segment *found = NULL;

	VECTOR_EACH(segment, segments)
		if (offset - segment->offset < segment->size && (!found || !found->executable))
			found = segment;
	if (found)
		*ret = offset - found->offset + found->address;
	return found;
}

bool segments_offset_of(const struct segments *segments, uint64_t address, uint64_t *ret)
{
	VECTOR_EACH(segment, segments)
		if (address - segment->address < segment->size) {
			*ret = address - segment->address + segment->offset;
			return true;
		}
	return false;
}
