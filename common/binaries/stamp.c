#include "common/binaries/stamp.h"

#include "common/base/text.h"
#include "common/binaries/sections.h"

#define NOTE_SECTION ".note.gnu.build-id"
#define NAMES_SECTION ".shstrtab"

struct stamp {
	Elf *elf;
	bool wide;
	size_t file_size;
	struct buffer *tail;
	struct buffer names;
	VECTOR(GElf_Shdr) sections;
};

static void stamp_clear(struct stamp *stamp)
{
	buffer_clear(&stamp->names);
	VECTOR_CLEAR(&stamp->sections);
}

/* Returns the file offset where the next bytes go. */
static uint64_t align_tail(struct stamp *stamp)
{
	buffer_add_zeros(stamp->tail, -(stamp->file_size + stamp->tail->size) % 8);
	return stamp->file_size + stamp->tail->size;
}

static uint32_t add_name(struct stamp *stamp, const char *name)
{
	size_t start = stamp->names.size;

	buffer_add(&stamp->names, name, strlen(name) + 1);
	return (uint32_t)start;
}

/* Sections keep their numbers. A build id that is there already is hidden. */
static bool keep_sections(struct stamp *stamp)
{
	size_t names_index = 0;

	elf_getshdrstrndx(stamp->elf, &names_index);
	VECTOR_PUSH(&stamp->sections, (GElf_Shdr){.sh_name = add_name(stamp, "")});
	for (Elf_Scn *section = NULL; (section = elf_nextscn(stamp->elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || stamp->sections.count + 2 >= SHN_LORESERVE)
			return false;

		const char *name = elf_strptr(stamp->elf, names_index, header.sh_name);

		if (text_equal(name, NOTE_SECTION)) {
			header.sh_type = SHT_PROGBITS;
			name = NULL;
		}
		header.sh_name = name ? add_name(stamp, name) : 0;
		VECTOR_PUSH(&stamp->sections, header);
	}
	return true;
}

static void add_section(struct stamp *stamp, uint32_t name, uint32_t type, const void *data,
			size_t size)
{
	GElf_Shdr header = {
		.sh_name = name,
		.sh_type = type,
		.sh_offset = align_tail(stamp),
		.sh_size = size,
		.sh_addralign = type == SHT_NOTE ? 4 : 1,
	};

	VECTOR_PUSH(&stamp->sections, header);
	buffer_add(stamp->tail, data, size);
}

static void write_section_header(struct stamp *stamp, const GElf_Shdr *header)
{
	Elf32_Shdr narrow = {
		header->sh_name,
		header->sh_type,
		(uint32_t)header->sh_flags,
		(uint32_t)header->sh_addr,
		(uint32_t)header->sh_offset,
		(uint32_t)header->sh_size,
		header->sh_link,
		header->sh_info,
		(uint32_t)header->sh_addralign,
		(uint32_t)header->sh_entsize,
	};

	if (stamp->wide)
		buffer_add(stamp->tail, header, sizeof(*header));
	else
		buffer_add(stamp->tail, &narrow, sizeof(narrow));
}

static void write_file_header(const struct stamp *stamp, uint64_t table_offset, struct buffer *out)
{
	uint16_t count = (uint16_t)stamp->sections.count;

	if (stamp->wide) {
		Elf64_Ehdr header = *elf64_getehdr(stamp->elf);

		header.e_shoff = table_offset;
		header.e_shentsize = sizeof(Elf64_Shdr);
		header.e_shnum = count;
		header.e_shstrndx = count - 1;
		buffer_add(out, &header, sizeof(header));
	} else {
		Elf32_Ehdr header = *elf32_getehdr(stamp->elf);

		header.e_shoff = (uint32_t)table_offset;
		header.e_shentsize = sizeof(Elf32_Shdr);
		header.e_shnum = count;
		header.e_shstrndx = count - 1;
		buffer_add(out, &header, sizeof(header));
	}
}

bool elf_stamp(Elf *elf, const struct build_id *id, struct buffer *header, struct buffer *tail)
{
	AUTO_CLEAR(stamp_clear) struct stamp stamp = {.elf = elf, .tail = tail};
	struct {
		Elf32_Nhdr header;
		char name[sizeof(ELF_NOTE_GNU)];
		uint8_t id[BUILD_ID_MAX];
	} note = {{sizeof(ELF_NOTE_GNU), BUILD_ID_MAX, NT_GNU_BUILD_ID}, ELF_NOTE_GNU, {0}};
	GElf_Ehdr old;

	if (!gelf_getehdr(elf, &old) || !elf_rawfile(elf, &stamp.file_size) ||
	    !keep_sections(&stamp))
		return false;
	stamp.wide = gelf_getclass(elf) == ELFCLASS64;
	memcpy(note.id, id->bytes, sizeof(note.id));
	add_section(&stamp, add_name(&stamp, NOTE_SECTION), SHT_NOTE, &note, sizeof(note));

	uint32_t name = add_name(&stamp, NAMES_SECTION);

	add_section(&stamp, name, SHT_STRTAB, stamp.names.data, stamp.names.size);
	write_file_header(&stamp, align_tail(&stamp), header);
	VECTOR_EACH(section, &stamp.sections)
		write_section_header(&stamp, section);
	return true;
}
