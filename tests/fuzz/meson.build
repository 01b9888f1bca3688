# These link only with clang, and find little unless everything is instrumented: see ./dev fuzz.
fuzzers = []
foreach source : run_command('find', '.', '-name', 'fuzz_*.c', check: true).stdout().split()
  fuzzers += executable(import('fs').stem(source), source,
    dependencies: [daemon, client],
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
