/* A USDT note gives each argument as SIZE@OPERAND, with a negative size for a signed one. */
#include "common/base/text.h"
#include "common/binaries/sections.h"
#include "common/probes/usdt.h"

#include <ctype.h>
#include <stdio.h>

struct operand_context {
	Elf *elf, *debug;
	uint64_t address; /* of the probe */
};

static bool parse_number(const char *text, int64_t *ret)
{
	uint64_t magnitude;
	bool negative = *text == '-';

	if (!text_to_u64(text + negative, &magnitude))
		return false;
	*ret = (int64_t)(negative ? 0 - magnitude : magnitude);
	return true;
}

/* Counts the variables of this name, since a note does not say which file's static it means. */
static size_t find_variable(Elf *elf, uint32_t type, const char *name, uint64_t *ret)
{
	GElf_Shdr header;
	Elf_Data *table = elf ? elf_getdata(section_find_type(elf, type, &header), NULL) : NULL;
	GElf_Sym symbol;
	size_t count = 0;

	for (int i = 0; table && gelf_getsym(table, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
		    text_equal(elf_strptr(elf, header.sh_link, symbol.st_name), name)) {
			*ret = symbol.st_value;
			count++;
		}
	return count;
}

/* NAME, NAME+8 or 8+NAME. */
static void parse_global(const struct operand_context *context, char *text, struct operand *ret)
{
	char *first = strsep(&text, "+");
	bool number_first = text && !isalpha((unsigned char)*first) && *first != '_';
	const char *name = number_first ? text : first, *number = number_first ? first : text;
	int64_t displacement = 0;
	uint64_t address = 0;
	size_t count = find_variable(context->elf, SHT_SYMTAB, name, &address)
			       ?: find_variable(context->debug, SHT_SYMTAB, name, &address)
			       ?: find_variable(context->elf, SHT_DYNSYM, name, &address);

	if (count != 1 || (number && !parse_number(number, &displacement)))
		return;
	ret->kind = OPERAND_GLOBAL;
	ret->number = (int64_t)(address + (uint64_t)displacement - context->address);
}

static void set_base(struct operand *operand, enum operand_kind kind, const char *name)
{
	if (!name)
		return;
	(void)snprintf(operand->base, sizeof(operand->base), "%s", name);
	operand->kind =
		(uint8_t)(kind == OPERAND_MEMORY && text_equal(name, "sp") ? OPERAND_STACK : kind);
}

/* $5, %eax, -8(%rbp), count(%rip). A probe has no way to add an index register. */
static void parse_x86(const struct operand_context *context, char *text, struct operand *ret)
{
	char *base = strstr(text, "(%");

	if (*text == '$') {
		ret->kind = parse_number(text + 1, &ret->number) ? OPERAND_CONSTANT : ret->kind;
	} else if (*text == '%') {
		set_base(ret, OPERAND_REGISTER, x86_register_of(text + 1));
	} else if (!base) {
		parse_global(context, text, ret);
	} else if (text_ends_with(base, ")")) {
		base[strlen(base) - 1] = '\0';
		*base = '\0';
		if (text_equal(base + 2, "rip"))
			parse_global(context, text, ret);
		else if (!*text || parse_number(text, &ret->number))
			set_base(ret, OPERAND_MEMORY, x86_register_of(base + 2));
	}
}

static const char *arm64_register(char *name)
{
	uint64_t number;

	if (text_equal(name, "sp"))
		return name;
	if ((*name != 'x' && *name != 'w') || strlen(name) > 3 || !text_to_u64(name + 1, &number) ||
	    number > 30)
		return NULL;
	*name = 'x';
	return name;
}

/* 5, x0, [sp], [sp,16]. */
static void parse_arm64(char *text, struct operand *ret)
{
	if (parse_number(text, &ret->number)) {
		ret->kind = OPERAND_CONSTANT;
	} else if (*text != '[') {
		set_base(ret, OPERAND_REGISTER, arm64_register(text));
	} else if (text_ends_with(text++, "]")) {
		text[strlen(text) - 1] = '\0';

		char *base = strsep(&text, ",");

		if (!text || parse_number(text, &ret->number))
			set_base(ret, OPERAND_MEMORY, arm64_register(base));
	}
}

/* The oldest notes give no size. A floating-point number's ends in "f". */
static struct operand parse_operand(const struct operand_context *context, char *text)
{
	struct operand operand = {.size = gelf_getclass(context->elf) == ELFCLASS32 ? 4 : 8};
	const char *size_text = strchr(text, '@') ? strsep(&text, "@") : NULL;
	int64_t size = operand.size;
	GElf_Ehdr header;

	if ((size_text && !parse_number(size_text, &size)) || size < -8 || size > 8 ||
	    __builtin_popcountll((uint64_t)llabs(size)) != 1 ||
	    !gelf_getehdr(context->elf, &header))
		return operand;
	operand.size = (uint8_t)llabs(size);
	operand.is_signed = size < 0;
	if (header.e_machine == EM_X86_64 || header.e_machine == EM_386)
		parse_x86(context, text, &operand);
	else if (header.e_machine == EM_AARCH64)
		parse_arm64(text, &operand);
	return operand;
}

void usdt_parse_operands(Elf *elf, Elf *debug, const struct usdt_note *note,
			 struct probe_site *site)
{
	struct operand_context context = {elf, debug, note->address};
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	/* A blank after a comma is inside an operand. */
	for (const char *at = note->operands; *at; at++)
		if (*at != ' ' || at == note->operands || at[-1] != ',')
			buffer_add_char(&text, *at);

	AUTO_FREE char *words = buffer_take(&text);

	for (char *rest = words, *word;
	     site->argument_count < PROBE_ARGUMENTS_MAX && (word = strsep(&rest, " "));)
		if (*word)
			site->arguments[site->argument_count++] = parse_operand(&context, word);
}
