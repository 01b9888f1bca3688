#include "common/unwind/elf_rules.h"

#include "common/base/text.h"
#include "common/binaries/sections.h"
#include "common/binaries/segments.h"
#include "common/unwind/cfi.h"
#include "common/unwind/rule_cache.h"
#include "common/unwind/x86_code.h"

static const char *const plt_names[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};

struct elf_rules {
	Elf *elf, *debug;
	const struct architecture *architecture; /* NULL: the file is of no use */
	struct segments segments;
	uint64_t entry_offset; /* 0: it has no entry point */
	GElf_Shdr plts[ARRAY_SIZE(plt_names)];
	Dwarf_CFI *eh_frame;
	bool is_x86;
	struct x86_code code;

	/* .debug_frame may be packed, so it waits until .eh_frame has no answer. */
	bool dwarf_tried;
	Dwarf *dwarf;

	struct rule_cache cache;
};

struct elf_rules *elf_rules_new(Elf *elf, Elf *debug)
{
	struct elf_rules *rules = NEW(struct elf_rules);
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header))
		return rules;
	rules->elf = elf;
	rules->debug = debug;
	rules->architecture = architecture_of_elf(header.e_machine);
	segments_read(elf, &rules->segments);
	if (header.e_entry)
		segments_offset_of(&rules->segments, header.e_entry, &rules->entry_offset);
	for (size_t i = 0; i < ARRAY_SIZE(plt_names); i++)
		section_find(elf, plt_names[i], &rules->plts[i]);
	rules->eh_frame = dwarf_getcfi_elf(elf);
	rules->is_x86 = x86_code_open(elf, &rules->code);
	return rules;
}

void elf_rules_free(struct elf_rules *rules)
{
	if (!rules)
		return;
	if (rules->eh_frame)
		dwarf_cfi_end(rules->eh_frame);
	dwarf_end(rules->dwarf);
	segments_clear(&rules->segments);
	rule_cache_clear(&rules->cache);
	free(rules);
}

/* libdw unpacks every section that it knows at the start, but skips one that has no contents. */
static void hide_packed_sections(Elf *elf, const Elf_Scn *kept)
{
	GElf_Shdr header;
	size_t names = 0;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (section != kept && gelf_getshdr(section, &header) &&
		    (header.sh_flags & SHF_COMPRESSED ||
		     text_after(elf_strptr(elf, names, header.sh_name) ?: "", ".zdebug"))) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
}

static Dwarf *open_for_debug_frame(Elf *elf)
{
	GElf_Shdr header;
	Elf_Scn *section = section_find(elf, ".debug_frame", &header)
				   ?: section_find(elf, ".zdebug_frame", &header);

	if (!section)
		return NULL;
	hide_packed_sections(elf, section);
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

static Dwarf_CFI *debug_frame(struct elf_rules *rules)
{
	if (!rules->dwarf_tried) {
		rules->dwarf_tried = true;
		rules->dwarf = open_for_debug_frame(rules->elf);
		if (!rules->dwarf)
			rules->dwarf = open_for_debug_frame(rules->debug);
	}
	return rules->dwarf ? dwarf_getcfi(rules->dwarf) : NULL;
}

static bool is_in_plt(const struct elf_rules *rules, uint64_t address)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules->plts); i++)
		if (address - rules->plts[i].sh_addr < rules->plts[i].sh_size)
			return true;
	return false;
}

static bool infer_rule(const struct elf_rules *rules, uint64_t key, uint64_t address,
		       struct unwind_rule *ret)
{
	uint64_t offset = rule_key_offset(key);

	if (!rules->is_x86)
		return false;
	/* The dynamic linker's entry point does not say that it is one. */
	if (rules->entry_offset && x86_runs_straight(&rules->code, rules->entry_offset, offset)) {
		*ret = (struct unwind_rule){.kind = RULE_ROOT};
		return true;
	}
	if (!rule_key_exact(key))
		return false;
	return is_in_plt(rules, address) ? x86_infer_plt_rule(&rules->code, offset, ret)
					 : x86_infer_rule(&rules->code, offset, ret);
}

static struct rule_span span_of_row(const struct elf_rules *rules, const struct cfi_row *row,
				    uint64_t offset)
{
	struct rule_span span = {rule_key(offset, false),
				 rule_key(offset + (row->end - row->start) - 1, true), row->rule};

	if (rules->is_x86 && x86_is_goroutine_root(&rules->code, offset, row->end - row->start))
		span.rule = (struct unwind_rule){.kind = RULE_ROOT};
	return span;
}

void elf_rules_compute(struct elf_rules *rules, uint64_t key, struct rule_span *ret)
{
	uint64_t offset = rule_key_offset(key), address;
	struct cfi_row row;

	*ret = (struct rule_span){key, key, {.kind = RULE_UNKNOWN}};
	if (!rules->architecture || !segments_address_of(&rules->segments, offset, &address))
		return;
	if (cfi_find_row(rules->eh_frame, rules->architecture, address, &row) ||
	    cfi_find_row(debug_frame(rules), rules->architecture, address, &row))
		*ret = span_of_row(rules, &row, offset - MIN(address - row.start, offset));
	else if (!infer_rule(rules, key, address, &ret->rule))
		ret->rule = (struct unwind_rule){.kind = RULE_FRAME_POINTER};
}

const struct unwind_rule *elf_rules_find(struct elf_rules *rules, uint64_t key)
{
	const struct unwind_rule *known = rule_cache_find(&rules->cache, key);
	struct rule_span span;

	if (known)
		return known;
	elf_rules_compute(rules, key, &span);
	return rule_cache_add(&rules->cache, key, &span);
}
