#include "client/symbols/plt.h"

#include "client/symbols/dynamic_table.h"
#include "common/base/flat_map.h"
#include "common/base/text.h"
#include "common/unwind/arm64_code.h"

#define X86_STUB_SIZE 16
#define ARM64_BTI_C 0xd503245f
#define ARM64_PAGE_SIZE 4096 /* as adrp counts, whatever the kernel's pages are */

/* Elsewhere than on x86 and arm64, stubs follow a header in the order of their relocations. */
static const struct stub_layout {
	unsigned machine, header_size, stub_size;
} stub_layouts[] = {
	{EM_ARM, 20, 12},
	{EM_RISCV, 32, 16},
};

struct stub {
	uint64_t start, size;
};

struct plt_reader {
	const struct elf_image *image;
	VECTOR(struct stub) stubs;
	struct flat_map slots; /* the address of a GOT slot -> 1 + the index of its stub */
};

static bool is_plt(const char *name)
{
	return text_equal(name, ".plt") || text_after(name, ".plt.") || text_equal(name, ".iplt");
}

/* Without sections to say otherwise, any address may be. */
static bool may_be_in_plt(const struct elf_image *image, uint64_t address)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while ((section = elf_image_next_section(image, section, &header, &name)))
		if (address - header.sh_addr < header.sh_size && is_plt(name))
			return true;
	return !elf_image_section(image, ".text", &header);
}

/* The GOT slot of `jmp *slot`, in each of its three forms; 0 for other bytes. */
static uint64_t jump_slot(const struct elf_image *image, struct cursor code, uint64_t address)
{
	uint16_t opcode = cursor_u16(&code);
	uint32_t operand = cursor_u32(&code);
	GElf_Shdr got;

	if (opcode == 0x25ff && image->header.e_machine == EM_X86_64)
		return address + 6 + (uint64_t)(int32_t)operand;
	if (opcode == 0x25ff)
		return operand;
	if (opcode == 0xa3ff && image->header.e_machine == EM_386 &&
	    (elf_image_section(image, ".got.plt", &got) || elf_image_section(image, ".got", &got)))
		return (uint32_t)(got.sh_addr + operand);
	return 0;
}

/* Linkers differ in all but this: a stub takes 8 or 16 bytes, and jumps through its slot. */
static void find_x86_stubs(struct plt_reader *reader, const GElf_Shdr *section)
{
	struct cursor code = elf_image_bytes_at(reader->image, section->sh_addr);
	size_t size = MIN(code.left, section->sh_size);

	for (size_t offset = 0; offset + 6 <= size; offset++) {
		uint64_t slot = jump_slot(reader->image, cursor_over(code.at + offset, 6),
					  section->sh_addr + offset);
		struct stub stub = {section->sh_addr + offset - offset % X86_STUB_SIZE,
				    X86_STUB_SIZE};

		if (!slot)
			continue;
		if (offset % X86_STUB_SIZE == 8 && reader->stubs.count &&
		    VECTOR_LAST(&reader->stubs)->start == stub.start) {
			VECTOR_LAST(&reader->stubs)->size = 8;
			stub = (struct stub){stub.start + 8, 8};
		}
		stub.size = MIN(stub.size, section->sh_addr + size - stub.start);
		VECTOR_PUSH(&reader->stubs, stub);
		flat_map_put(&reader->slots, slot, reader->stubs.count);
		offset += 5;
	}
}

/*
 * A stub begins with `adrp x16, page; ldr x17, [x16, #offset]`, or with `bti c` before that, and
 * ends with its jump.
 */
static void find_arm64_stubs(struct plt_reader *reader, const GElf_Shdr *section)
{
	struct cursor bytes = elf_image_bytes_at(reader->image, section->sh_addr);
	struct machine_code code = {
		.file = cursor_over(bytes.at, MIN(bytes.left, section->sh_size))};
	struct arm64_instruction instruction;
	uint64_t start = 0, slot = 0;
	uint32_t before = 0;

	for (uint64_t at = 0; arm64_decode(&code, at, &instruction); at = instruction.next) {
		uint64_t address = section->sh_addr + at;
		uint32_t word = instruction.word;

		if ((word & 0x9f00001f) == 0x90000010) {
			int64_t pages =
				4 * arm64_signed_field(word, 5, 19) + arm64_field(word, 29, 2);

			start = address - (before == ARM64_BTI_C ? ARM64_INSTRUCTION_SIZE : 0);
			slot = (address / ARM64_PAGE_SIZE + (uint64_t)pages) * ARM64_PAGE_SIZE;
		} else if ((word & 0xffc003ff) == 0xf9400211) {
			slot += 8 * (uint64_t)arm64_field(word, 10, 12);
		} else if (instruction.flow == ARM64_JUMP && start) {
			VECTOR_PUSH(&reader->stubs,
				    (struct stub){start, address + ARM64_INSTRUCTION_SIZE - start});
			flat_map_put(&reader->slots, slot, reader->stubs.count);
			start = 0;
		}
		before = word;
	}
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *ret)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, ret);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*ret = (GElf_Rela){plain.r_offset, plain.r_info, 0};
	return true;
}

static void find_ordered_stubs(struct plt_reader *reader, const struct stub_layout *layout)
{
	GElf_Shdr plt, header;
	Elf_Data *data =
		elf_getdata(elf_image_section(reader->image, ".rela.plt", &header)
				    ?: elf_image_section(reader->image, ".rel.plt", &header),
			    NULL);
	GElf_Rela relocation;

	if (!data || !elf_image_section(reader->image, ".plt", &plt))
		return;
	for (int i = 0; read_relocation(data, i, &relocation); i++) {
		uint64_t offset = layout->header_size + (uint64_t)i * layout->stub_size;

		if (offset >= plt.sh_size)
			break;
		VECTOR_PUSH(&reader->stubs, (struct stub){plt.sh_addr + offset, layout->stub_size});
		flat_map_put(&reader->slots, relocation.r_offset, reader->stubs.count);
	}
}

static const char *target_name(const struct elf_image *image, const GElf_Shdr *section,
			       const GElf_Rela *relocation, const struct symbol_table *functions)
{
	Elf_Scn *symbols = elf_getscn(image->elf, section->sh_link);
	const struct symbol *resolver;
	GElf_Shdr header;
	GElf_Sym entry;

	if (!GELF_R_SYM(relocation->r_info)) { /* an ifunc, known by its resolver */
		resolver = symbol_table_find(functions, (uint64_t)relocation->r_addend);
		return resolver ? resolver->name : NULL;
	}
	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &entry))
		return NULL;
	return elf_strptr(image->elf, header.sh_link, entry.st_name);
}

static void add_stub(struct plt *plt, struct stub stub, const char *target)
{
	VECTOR_PUSH(&plt->names, xasprintf("%.*s@plt", (int)strcspn(target, "@"), target));
	symbol_table_add(&plt->stubs, (struct symbol){.name = *VECTOR_LAST(&plt->names),
						      .start = stub.start,
						      .end = stub.start + stub.size,
						      .sized = true});
}

/* Nothing but a stub jumps through one of the PLT's slots. */
static void find_stubs_in_segments(struct plt *plt, const struct elf_image *image)
{
	struct dynamic_table dynamic = dynamic_table_open(image);
	AUTO_CLEAR(flat_map_clear) struct flat_map slots = {0};

	dynamic_table_plt_slots(&dynamic, &slots);
	VECTOR_EACH(segment, &image->segments) {
		struct cursor code = elf_image_bytes_at(image, segment->p_vaddr);

		for (const uint8_t *at = code.at, *end = code.at + code.left;
		     segment->p_flags & PF_X && at &&
		     (at = memmem(at, (size_t)(end - at), "\xff\x25", 2));
		     at++) {
			uint64_t address = segment->p_vaddr + (uint64_t)(at - code.at);
			const char *target = flat_map_get_pointer(
				&slots,
				jump_slot(image, cursor_over(at, (size_t)(end - at)), address));

			if (target)
				add_stub(plt,
					 (struct stub){address - address % X86_STUB_SIZE,
						       X86_STUB_SIZE},
					 target);
		}
	}
}

static void name_stubs(struct plt *plt, const struct plt_reader *reader, Elf_Scn *section,
		       const GElf_Shdr *header, const struct symbol_table *functions)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Rela relocation;

	for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
		uint64_t position = flat_map_get(&reader->slots, relocation.r_offset);
		const char *target =
			position ? target_name(reader->image, header, &relocation, functions)
				 : NULL;

		if (target && *target)
			add_stub(plt, reader->stubs.items[position - 1], target);
	}
}

static void plt_read(struct plt *plt, const struct elf_image *image,
		     const struct symbol_table *functions)
{
	unsigned machine = image->header.e_machine;
	struct plt_reader reader = {.image = image};
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while ((section = elf_image_next_section(image, section, &header, &name)))
		if (is_plt(name) && (machine == EM_X86_64 || machine == EM_386))
			find_x86_stubs(&reader, &header);
		else if (is_plt(name) && machine == EM_AARCH64)
			find_arm64_stubs(&reader, &header);
	for (size_t i = 0; i < ARRAY_SIZE(stub_layouts); i++)
		if (stub_layouts[i].machine == machine)
			find_ordered_stubs(&reader, &stub_layouts[i]);
	while ((section = elf_image_next_section(image, section, &header, &name)))
		if (reader.stubs.count && (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			name_stubs(plt, &reader, section, &header, functions);
	if (!plt->names.count && (machine == EM_X86_64 || machine == EM_386))
		find_stubs_in_segments(plt, image);
	symbol_table_finish(&plt->stubs);
	plt->read = true;
	VECTOR_CLEAR(&reader.stubs);
	flat_map_clear(&reader.slots);
}

const struct symbol *plt_find(struct plt *plt, const struct elf_image *image,
			      const struct symbol_table *functions, uint64_t address)
{
	if (!plt->read && may_be_in_plt(image, address))
		plt_read(plt, image, functions);
	return symbol_table_find(&plt->stubs, address);
}

void plt_clear(struct plt *plt)
{
	symbol_table_clear(&plt->stubs);
	strings_clear(&plt->names);
}
