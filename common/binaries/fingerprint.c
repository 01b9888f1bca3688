#include "common/binaries/fingerprint.h"

#include "common/base/memory.h"
#include "common/binaries/sections.h"

#include <xxhash.h>

/* A sum, since strip may reorder a table. 0 for a file without one. */
static uint64_t digest_functions(Elf *elf, uint32_t type)
{
	GElf_Shdr header;
	Elf_Scn *table = section_find_type(elf, type, &header);
	Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
	struct cursor names = section_bytes(elf_getscn(elf, header.sh_link));
	uint64_t sum = 0;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		unsigned kind = GELF_ST_TYPE(symbol.st_info);

		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC && kind != STT_NOTYPE) ||
		    symbol.st_name >= names.left)
			continue;

		const char *name = (const char *)names.at + symbol.st_name;

		sum += XXH3_64bits_withSeed(name, strnlen(name, names.left - symbol.st_name),
					    symbol.st_value ^ symbol.st_size << 32);
	}
	return table ? sum | 1 : 0;
}

static uint64_t digest_segments(Elf *elf)
{
	uint64_t digest = 0;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		const uint64_t words[] = {segment.p_offset, segment.p_vaddr, segment.p_filesz,
					  segment.p_flags};

		if (segment.p_type == PT_LOAD)
			digest = XXH3_64bits_withSeed(words, sizeof(words), digest);
	}
	return digest;
}

struct fingerprint elf_fingerprint(Elf *elf)
{
	GElf_Shdr header;
	uint64_t symbols = digest_functions(elf, SHT_SYMTAB);
	bool has_dwarf = section_find(elf, ".debug_info", &header) ||
			 section_find(elf, ".zdebug_info", &header);

	return (struct fingerprint){
		.layout = digest_segments(elf) + digest_functions(elf, SHT_DYNSYM),
		.symbols = symbols,
		.detail = (symbols ? 2U : 0U) + has_dwarf,
	};
}

uint64_t elf_code_digest(Elf *elf)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	uint64_t digest = 0;
	GElf_Phdr segment;

	for (int i = 0; bytes && gelf_getphdr(elf, i, &segment); i++) {
		/* The file's header may lie in the segment, and strip rewrites it. */
		uint64_t start = MAX(segment.p_offset, gelf_fsize(elf, ELF_T_EHDR, 1, EV_CURRENT));
		uint64_t end = MIN(segment.p_offset + segment.p_filesz, size);

		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && start < end)
			digest = XXH3_64bits_withSeed(bytes + start, end - start, digest);
	}
	return digest | 1;
}

static bool equal_or_unknown(uint64_t a, uint64_t b)
{
	return !a || !b || a == b;
}

bool fingerprints_agree(const struct fingerprint *a, const struct fingerprint *b)
{
	return a->layout == b->layout && equal_or_unknown(a->symbols, b->symbols) &&
	       equal_or_unknown(a->code, b->code);
}
