/* Any file, as a table of names and as a program that is searched for a runtime's symbols. */
#include "common/binaries/identity.h"
#include "common/languages/exports.h"
#include "common/languages/name_table.h"
#include "tests/fuzz/fuzz.h"

static void read_as_exports(Elf *elf, struct cursor input)
{
	static const char prefixes[] = "Py\0Cart";
	struct buffer answer = {0};
	struct exports exports;

	/* A subverted child could answer anything. */
	if (elf)
		exports_collect(elf, cursor_over(prefixes, sizeof(prefixes)), &answer);
	else
		buffer_add(&answer, input.at, input.left);
	exports_parse(&answer, &exports);
	VECTOR_EACH(symbol, &exports.symbols)
		if (!exports_find(&exports, symbol->name))
			abort();
	exports_clear(&exports);
}

static void read_as_names(Elf *elf)
{
	AUTO_CLEAR(name_table_clear) struct name_table table = {0};
	AUTO_CLEAR(name_table_clear) struct name_table again = {0};
	AUTO_CLEAR(buffer_clear) struct buffer written = {0};

	name_table_read(elf, &table);
	name_table_write(&table, &(struct build_id){0}, &written);

	AUTO(elf_end) Elf *rewritten = elf_memory(written.data, written.size);

	name_table_read(rewritten, &again);
	if (again.functions.count != table.functions.count)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = fuzz_file(data, size);
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);

	read_as_exports(elf, cursor_over(data, size));
	if (elf)
		read_as_names(elf);
	return 0;
}
