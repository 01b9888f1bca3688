common_sources += files(
  'architecture.c',
  'cfi.c',
  'elf_rules.c',
  'exits.c',
  'rule_cache.c',
  'unwinder.c',
  'x86_code.c',
)
