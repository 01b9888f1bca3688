#include "common/unwind/elf_rules.h"

#include "common/base/text.h"
#include "common/binaries/sections.h"
#include "common/binaries/segments.h"
#include "common/languages/exports.h"
#include "common/unwind/cfi.h"
#include "common/unwind/code_analyser.h"
#include "common/unwind/go_rules.h"
#include "common/unwind/rule_cache.h"

static const char *const plt_names[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};

struct elf_rules {
	Elf *elf, *debug;
	struct machine_code code;
	const struct code_analyser *analyser; /* NULL: the file is of no use */
	struct segments segments;
	uint64_t entry_offset; /* 0: it has no entry point */
	GElf_Shdr plts[ARRAY_SIZE(plt_names)];
	Dwarf_CFI *eh_frame;
	bool is_go;
	struct go_table go;
	enum v8_presence v8;

	/* .debug_frame may be packed, so it waits until .eh_frame has no answer. */
	bool dwarf_tried;
	Dwarf *dwarf;

	struct rule_cache cache;
};

struct elf_rules *elf_rules_new(Elf *elf, Elf *debug)
{
	struct elf_rules *rules = NEW(struct elf_rules);
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header) || !machine_code_open(elf, &rules->code))
		return rules;
	rules->elf = elf;
	rules->debug = debug;
	rules->analyser = code_analyser_for(rules->code.architecture);
	segments_read(elf, &rules->segments);
	if (header.e_entry)
		segments_offset_of(&rules->segments, header.e_entry, &rules->entry_offset);
	for (size_t i = 0; i < ARRAY_SIZE(plt_names); i++)
		section_find(elf, plt_names[i], &rules->plts[i]);
	rules->eh_frame = dwarf_getcfi_elf(elf);
	rules->is_go = rules->code.architecture->word_size == 8 && go_table_open(elf, &rules->go);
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

static Elf_Scn *find_debug_frame(Elf *elf)
{
	GElf_Shdr header;

	return section_find(elf, ".debug_frame", &header)
		       ?: section_find(elf, ".zdebug_frame", &header);
}

bool elf_has_debug_frame(Elf *elf)
{
	return find_debug_frame(elf);
}

static Dwarf *open_for_debug_frame(Elf *elf)
{
	Elf_Scn *section = find_debug_frame(elf);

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

/* Where the code goes on: at the instruction that stopped, or after the call. */
static uint64_t next_offset(uint64_t key)
{
	return rule_key_offset(key) + !rule_key_exact(key);
}

static struct unwind_rule analyse(const struct elf_rules *rules, uint64_t key)
{
	const struct code_analyser *analyser = rules->analyser;
	const struct machine_code *code = &rules->code;
	uint64_t offset = next_offset(key);
	struct unwind_rule rule;

	if (analyser->analyse_exits(code, offset, !rule_key_exact(key), &rule) == ANALYSIS_FOUND ||
	    analyser->analyse_prologue(code, offset, !rule_key_exact(key), &rule)) {
		rule.traits |= TRAIT_INFERRED;
		return rule;
	}
	rule = (struct unwind_rule){.kind = RULE_FRAME_POINTER, .traits = TRAIT_INFERRED};
	if (!rule_key_exact(key) && analyser->traps_at(code, offset))
		rule.traits |= TRAIT_DEAD_END;
	return rule;
}

/*
 * V8's builtins have no frame information. They keep the frame pointer, but call and return in
 * ways of their own, which mislead the analysis of their code.
 */
static bool has_v8(struct elf_rules *rules)
{
	static const char marker[] = "v8dbg_HeapObjectTag";
	AUTO_CLEAR(buffer_clear) struct buffer found = {0};

	if (rules->v8 == V8_NOT_SOUGHT) {
		exports_collect(rules->elf, cursor_over(marker, sizeof(marker)), &found);
		rules->v8 = found.size ? V8_PRESENT : V8_ABSENT;
	}
	return rules->v8 == V8_PRESENT;
}

enum v8_presence elf_rules_v8(const struct elf_rules *rules)
{
	return rules->v8;
}

void elf_rules_set_v8(struct elf_rules *rules, enum v8_presence presence)
{
	rules->v8 = presence;
}

static struct unwind_rule infer_rule(struct elf_rules *rules, uint64_t key, uint64_t address)
{
	const struct machine_code *code = &rules->code;
	uint64_t offset = rule_key_offset(key);
	enum clone_side side = rules->analyser->clone_side(code, offset);
	struct unwind_rule rule;

	/* The dynamic linker's entry point does not say that it is one. */
	if (side == CLONE_CHILD ||
	    (rules->entry_offset &&
	     rules->analyser->runs_straight(code, rules->entry_offset, offset)))
		return (struct unwind_rule){.kind = RULE_ROOT};
	if (rule_key_exact(key) && is_in_plt(rules, address) &&
	    rules->analyser->infer_plt_rule(code, offset, &rule))
		return rule;
	if (has_v8(rules))
		return (struct unwind_rule){.kind = RULE_FRAME_POINTER, .traits = TRAIT_INFERRED};
	rule = analyse(rules, key);
	if (side == CLONE_EITHER && rule_key_exact(key))
		rule.traits |= TRAIT_AFTER_CLONE;
	return rule;
}

static bool find_described_rule(struct elf_rules *rules, uint64_t key, uint64_t address,
				struct rule_span *span)
{
	uint64_t offset = rule_key_offset(key);
	struct cfi_row row;

	if (rules->is_go && go_find_rule(&rules->go, &rules->code, key, address, span))
		return true;
	if (!cfi_find_row(rules->eh_frame, rules->code.architecture, address, &row) &&
	    !cfi_find_row(debug_frame(rules), rules->code.architecture, address, &row))
		return false;
	span->rule = row.rule;
	rule_span_widen(span, address - row.start, row.end - address - 1);
	rules->analyser->amend_row(&rules->code, offset - (address - row.start),
				   row.end - row.start, &span->rule);
	return true;
}

/*
 * A coroutine's first function is made to return into code that ends the coroutine or the
 * process. Any other address that follows no call is a root or a signal frame, or is no caller.
 */
static void judge_uncalled(struct elf_rules *rules, uint64_t key, uint64_t address,
			   struct rule_span *span)
{
	struct unwind_rule *rule = &span->rule, exit;
	uint64_t next_key = rule_key(next_offset(key), true);
	struct rule_span next = {.first_key = next_key, .last_key = next_key};

	if (rule->kind == RULE_ROOT || rule->signal_frame || rule->traits & TRAIT_PLANTED)
		return;
	if (rules->analyser->analyse_exits(&rules->code, next_offset(key), false, &exit) ==
		    ANALYSIS_NEVER_RETURNS ||
	    (find_described_rule(rules, next_key, address + 1, &next) &&
	     next.rule.kind == RULE_ROOT))
		*rule = (struct unwind_rule){.kind = RULE_ROOT, .traits = TRAIT_PLANTED};
	else if (key & RULE_KEY_CHECKED)
		*rule = (struct unwind_rule){.kind = RULE_NOT_CALLED};
}

static void compute_rule(struct elf_rules *rules, uint64_t key, struct rule_span *ret)
{
	uint64_t address;

	*ret = (struct rule_span){key, key, .rule.kind = RULE_UNKNOWN};
	if (!rules->analyser ||
	    !segments_address_of(&rules->segments, rule_key_offset(key), &address))
		return;
	if (rules->analyser->infer_signal_rule(&rules->code, next_offset(key), &ret->rule))
		return;
	if (!find_described_rule(rules, key, address, ret)) {
		ret->rule = infer_rule(rules, key, address);
		ret->inferred = rule_is_guess(&ret->rule);
	}
	if (key & RULE_KEY_CHECKED)
		ret->first_key = ret->last_key = key;
	if (!rule_key_exact(key) && (ret->inferred || key & RULE_KEY_CHECKED) &&
	    !rules->analyser->follows_call(&rules->code, next_offset(key)))
		judge_uncalled(rules, key, address, ret);
}

/* A call has pushed its return address, and a return has taken its own off the stack. */
static void compute_retired_rule(struct elf_rules *rules, uint64_t key, struct rule_span *ret)
{
	const struct architecture *architecture = rules->code.architecture;
	uint64_t offset = rule_key_offset(key), next = offset;
	enum instruction_flow flow = rules->analyser->flow_of(&rules->code, offset, &next);
	struct unwind_rule *rule = &ret->rule;

	compute_rule(rules, rule_key(flow == INSTRUCTION_GOES_ON ? next : offset, true), ret);
	ret->first_key = ret->last_key = key;
	if (flow == INSTRUCTION_CALLS) {
		rule->traits |= TRAIT_HAS_CALLED;
		if (rule->kind == RULE_STEP && rule->cfa_base == architecture->stack_pointer)
			rule->cfa_offset += architecture->word_size;
	} else if (flow == INSTRUCTION_RETURNS) {
		*rule = rule_for_call(architecture, architecture->stack_pointer, 0);
		rule->traits = TRAIT_HAS_RETURNED | TRAIT_SWITCHES_STACK;
	}
}

void elf_rules_compute(struct elf_rules *rules, uint64_t key, struct rule_span *ret)
{
	if (rule_key_exact(key) && key & RULE_KEY_RETIRED && rules->analyser &&
	    rules->analyser->flow_of)
		compute_retired_rule(rules, key, ret);
	else
		compute_rule(rules, key, ret);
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
