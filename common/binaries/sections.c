#include "common/binaries/sections.h"

#include "common/base/text.h"

Elf_Scn *section_find(Elf *elf, const char *name, GElf_Shdr *ret_header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) == 0)
		for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
			if (gelf_getshdr(section, ret_header) &&
			    ret_header->sh_type != SHT_NOBITS &&
			    text_equal(elf_strptr(elf, names, ret_header->sh_name), name))
				return section;
	*ret_header = (GElf_Shdr){0};
	return NULL;
}

Elf_Scn *section_find_type(Elf *elf, uint32_t type, GElf_Shdr *ret_header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, ret_header) && ret_header->sh_type == type)
			return section;
	*ret_header = (GElf_Shdr){0};
	return NULL;
}

struct cursor section_bytes(Elf_Scn *section)
{
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}
