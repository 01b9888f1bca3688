#include "common/binaries/go_table.h"
#include "common/binaries/identity.h"
#include "tests/fuzz/fuzz.h"

#define TEXT_SIZE 256

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = fuzz_file(data, size);
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	struct go_frames frames = {0};
	struct go_function function;
	struct go_table table;

	if (!elf || !go_table_open(elf, &table))
		return 0;
	for (uint64_t offset = 0; offset < TEXT_SIZE; offset += 7)
		if (go_table_find(&table, table.text + offset, &function))
			go_table_frames(&table, &function, table.text + offset, &frames);
	VECTOR_EACH(frame, &frames)
		if (!*frame->function)
			abort();
	VECTOR_CLEAR(&frames);
	return 0;
}
