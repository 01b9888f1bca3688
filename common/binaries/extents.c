#include "common/binaries/extents.h"

#include "common/base/text.h"
#include "common/base/units.h"

#include <gelf.h>

#define SMALLEST_GAP (64 * KIB)

struct extents {
	struct file_extent *items;
	size_t count, capacity;
	uint64_t file_size;
};

static void add_extent(struct extents *extents, uint64_t start, uint64_t size)
{
	if (size && start < extents->file_size)
		VECTOR_PUSH(extents, (struct file_extent){
					     start, start + MIN(size, extents->file_size - start)});
}

/* Loaded sections are kept with their segments. */
static bool is_wanted(const GElf_Shdr *header, const char *name)
{
	static const char *const prefixes[] = {".debug", ".zdebug",   ".gnu",	".gdb_index",
					       ".go",	 ".eh_frame", ".sframe"};

	if (header->sh_type == SHT_NOBITS)
		return false;
	for (size_t i = 0; name && i < ARRAY_SIZE(prefixes); i++)
		if (text_after(name, prefixes[i]))
			return true;
	return !name || header->sh_type != SHT_PROGBITS || header->sh_size < SMALLEST_GAP;
}

static void add_described_parts(Elf *elf, struct extents *extents)
{
	size_t segment_count = 0, section_count = 0, names = 0;
	GElf_Ehdr file = {0};
	GElf_Phdr segment;
	GElf_Shdr header;

	gelf_getehdr(elf, &file);
	elf_getphdrnum(elf, &segment_count);
	elf_getshdrnum(elf, &section_count);
	elf_getshdrstrndx(elf, &names);
	add_extent(extents, 0, sizeof(file));
	add_extent(extents, file.e_phoff, segment_count * file.e_phentsize);
	add_extent(extents, file.e_shoff, section_count * file.e_shentsize);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		add_extent(extents, segment.p_offset, segment.p_filesz);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (is_wanted(&header, elf_strptr(elf, names, header.sh_name)))
			add_extent(extents, header.sh_offset, header.sh_size);
		else if (header.sh_type != SHT_NOBITS)
			/* A file that ends before one of its sections would pass for damaged. */
			add_extent(extents, header.sh_offset + header.sh_size - 1, 1);
	}
}

static int compare_starts(const void *a, const void *b)
{
	const struct file_extent *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

void elf_list_extents(Elf *elf, struct buffer *out)
{
	struct extents extents = {0};
	struct file_extent merged = {0};
	size_t size = 0, count = 1;

	elf_rawfile(elf, &size);
	extents.file_size = size;
	add_described_parts(elf, &extents);
	VECTOR_SORT(&extents, compare_starts);
	VECTOR_EACH(extent, &extents) {
		if (extent->start >= merged.end + SMALLEST_GAP && count < EXTENTS_MAX) {
			buffer_add(out, &merged, sizeof(merged));
			merged.start = extent->start;
			count++;
		}
		merged.end = MAX(merged.end, extent->end);
	}
	if (size - merged.end < SMALLEST_GAP)
		merged.end = size;
	buffer_add(out, &merged, sizeof(merged));
	VECTOR_CLEAR(&extents);
}
