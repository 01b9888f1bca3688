/* The unwind rules of one ELF file, from libdw. One thread uses it at a time. */
#pragma once

#include "common/unwind/rule.h"

#include <libelf.h>

struct elf_rules;

/*
 * Both files are borrowed and outlive the result. `debug` is a separate debug file, for its
 * .debug_frame, and may be NULL. A file that makes no sense gives RULE_UNKNOWN for everything.
 */
struct elf_rules *elf_rules_new(Elf *elf, Elf *debug);
void elf_rules_free(struct elf_rules *rules);

bool elf_has_debug_frame(Elf *elf);

/* Works the rule out. `key` is from rule_key. */
void elf_rules_compute(struct elf_rules *rules, uint64_t key, struct rule_span *ret);
/* The same, remembered. Never NULL; valid as long as `rules`. */
const struct unwind_rule *elf_rules_find(struct elf_rules *rules, uint64_t key);

/* Finding this out reads every symbol, so it is worth keeping for a file that is opened again. */
enum v8_presence { V8_NOT_SOUGHT, V8_ABSENT, V8_PRESENT };

enum v8_presence elf_rules_v8(const struct elf_rules *rules);
void elf_rules_set_v8(struct elf_rules *rules, enum v8_presence presence);
