/* What the inspector reads of an ELF file in order to tell it from others and to copy it. */
#include "common/binaries/extents.h"
#include "common/binaries/fingerprint.h"
#include "common/binaries/identity.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = fuzz_file(data, size);
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	AUTO_CLEAR(buffer_clear) struct buffer list = {0};
	uint64_t end = 0;

	if (!elf)
		return 0;
	elf_build_id(elf);
	elf_fingerprint(elf);
	elf_code_digest(elf);
	elf_list_extents(elf, &list);

	const struct file_extent *extents = (const void *)list.data;
	size_t count = list.size / sizeof(*extents);

	for (size_t i = 0; i < count; end = extents[i++].end)
		if (i >= EXTENTS_MAX || extents[i].start < end ||
		    extents[i].end <= extents[i].start || extents[i].end > size)
			abort();
	return 0;
}
