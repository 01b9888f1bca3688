# These link only with clang, and find little unless everything is instrumented: see ./dev fuzz.
fuzzers = []
foreach subject : [
  'bundle',
  'config',
  'coresight',
  'demangle',
  'elf_identity',
  'event_syntax',
  'fleet',
  'go_table',
  'hotspot',
  'jitdump',
  'name_table',
  'notes',
  'perf_map',
  'perfdata',
  'pt',
  'python_frames',
  'repair',
  'request',
  'spe',
  'stack_walk',
  'sums',
  'trigger',
  'usdt',
  'v8',
  'view_request',
]
  fuzzers += executable('fuzz_' + subject, 'fuzz_' + subject + '.c',
    dependencies: [daemon, client],
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
