#include "common/languages/name_table.h"

#include "common/binaries/sections.h"

#define SECTION_NAMES "\0.text\0.note.gnu.build-id\0.symtab\0.strtab\0.shstrtab"
#define ID_SUFFIX "names"
#define ID_RANDOM_BYTES (BUILD_ID_MAX - strlen(ID_SUFFIX))
#define TEXT_MAX 65536 /* bytes in a name or a path that is read */

enum section {
	SECTION_TEXT = 1,
	SECTION_NOTE,
	SECTION_SYMBOLS,
	SECTION_STRINGS,
	SECTION_SECTION_NAMES,
	SECTION_COUNT,
};

/* The start of the file. The symbols and their strings follow. */
struct head {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[SECTION_COUNT];
	struct {
		Elf64_Nhdr header;
		char owner[sizeof(ELF_NOTE_GNU)];
		uint8_t id[BUILD_ID_MAX];
	} note;
	char section_names[sizeof(SECTION_NAMES)];
};

struct build_id name_table_new_id(void)
{
	struct build_id id = {.size = BUILD_ID_MAX};

	arc4random_buf(id.bytes, ID_RANDOM_BYTES);
	memcpy(id.bytes + ID_RANDOM_BYTES, ID_SUFFIX, BUILD_ID_MAX - ID_RANDOM_BYTES);
	return id;
}

bool is_name_table_id(const struct build_id *id)
{
	return memcmp(id->bytes + ID_RANDOM_BYTES, ID_SUFFIX, BUILD_ID_MAX - ID_RANDOM_BYTES) == 0;
}

void name_table_clear(struct name_table *table)
{
	VECTOR_CLEAR(&table->functions);
	buffer_clear(&table->strings);
}

static uint32_t add_string(struct name_table *table, const char *text)
{
	size_t offset = table->strings.size;

	buffer_add(&table->strings, text, strlen(text) + 1);
	return (uint32_t)offset;
}

void name_table_add(struct name_table *table, const char *name, const char *file)
{
	size_t count = table->functions.count;
	struct named_function function;

	if (!count)
		add_string(table, "");
	function.name = add_string(table, name);
	if (count && strcmp(name_table_file(table, count - 1), file) == 0)
		function.file = VECTOR_LAST(&table->functions)->file;
	else
		function.file = add_string(table, file);
	VECTOR_PUSH(&table->functions, function);
}

static void write_symbols(const struct name_table *table, struct buffer *out)
{
	buffer_add_zeros(out, sizeof(Elf64_Sym));
	for (size_t i = 0; i < table->functions.count; i++) {
		const struct named_function *function = &table->functions.items[i];
		Elf64_Sym file = {.st_name = function->file,
				  .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FILE),
				  .st_shndx = SHN_ABS};
		Elf64_Sym symbol = {.st_name = function->name,
				    .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC),
				    .st_shndx = SECTION_TEXT,
				    .st_value = i * LANGUAGE_FUNCTION_SPAN,
				    .st_size = LANGUAGE_FUNCTION_SPAN};

		if (!i || function[-1].file != function->file)
			buffer_add(out, &file, sizeof(file));
		buffer_add(out, &symbol, sizeof(symbol));
	}
}

static void describe_sections(struct head *head, size_t symbols_size, size_t strings_size)
{
	Elf64_Shdr *sections = head->sections;

	sections[SECTION_TEXT] = (Elf64_Shdr){.sh_type = SHT_NOBITS,
					      .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
					      .sh_size = NAME_TABLE_SPAN};
	sections[SECTION_NOTE] = (Elf64_Shdr){.sh_type = SHT_NOTE,
					      .sh_offset = offsetof(struct head, note),
					      .sh_size = sizeof(head->note),
					      .sh_addralign = 4};
	sections[SECTION_SYMBOLS] =
		(Elf64_Shdr){.sh_type = SHT_SYMTAB,
			     .sh_offset = sizeof(*head),
			     .sh_size = symbols_size,
			     .sh_link = SECTION_STRINGS,
			     .sh_info = (uint32_t)(symbols_size / sizeof(Elf64_Sym)),
			     .sh_addralign = 8,
			     .sh_entsize = sizeof(Elf64_Sym)};
	sections[SECTION_STRINGS] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
						 .sh_offset = sizeof(*head) + symbols_size,
						 .sh_size = strings_size};
	sections[SECTION_SECTION_NAMES] =
		(Elf64_Shdr){.sh_type = SHT_STRTAB,
			     .sh_offset = offsetof(struct head, section_names),
			     .sh_size = sizeof(SECTION_NAMES)};
	memcpy(head->section_names, SECTION_NAMES, sizeof(SECTION_NAMES));
	for (size_t i = 1; i < SECTION_COUNT; i++) {
		uint32_t previous = sections[i - 1].sh_name;

		sections[i].sh_name =
			previous + (uint32_t)strlen(head->section_names + previous) + 1;
	}
}

void name_table_write(const struct name_table *table, const struct build_id *id, struct buffer *out)
{
	AUTO_CLEAR(buffer_clear) struct buffer symbols = {0};
	struct head head;

	memset(&head, 0, sizeof(head));
	head.header = (Elf64_Ehdr){
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			    EV_CURRENT},
		.e_type = ET_DYN,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = offsetof(struct head, segment),
		.e_shoff = offsetof(struct head, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = SECTION_COUNT,
		.e_shstrndx = SECTION_SECTION_NAMES,
	};
	head.segment =
		(Elf64_Phdr){.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_memsz = NAME_TABLE_SPAN};
	head.note.header = (Elf64_Nhdr){sizeof(ELF_NOTE_GNU), BUILD_ID_MAX, NT_GNU_BUILD_ID};
	memcpy(head.note.owner, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
	memcpy(head.note.id, id->bytes, BUILD_ID_MAX);
	write_symbols(table, &symbols);
	describe_sections(&head, symbols.size, table->strings.size);
	buffer_add(out, &head, sizeof(head));
	buffer_add(out, symbols.data, symbols.size);
	buffer_add(out, table->strings.data, table->strings.size);
}

void name_table_read(Elf *elf, struct name_table *ret)
{
	GElf_Shdr header;
	Elf_Data *symbols = elf_getdata(section_find_type(elf, SHT_SYMTAB, &header), NULL);
	const char *file = "";
	GElf_Sym symbol;

	*ret = (struct name_table){0};
	for (int i = 1;
	     ret->functions.count < NAME_TABLE_FUNCTIONS && gelf_getsym(symbols, i, &symbol); i++) {
		const char *text = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (!text || strnlen(text, TEXT_MAX) == TEXT_MAX)
			return;
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			file = text;
		else if (symbol.st_value == ret->functions.count * LANGUAGE_FUNCTION_SPAN)
			name_table_add(ret, text, file);
		else
			return;
	}
}
