client_sources += files(
  'a64_instruction.c',
  'address_ranges.c',
  'block.c',
  'call_stack.c',
  'decoders.c',
  'flow.c',
  'history.c',
  'instruction.c',
  'instruction_counts.c',
  'merge.c',
  'patches.c',
  'power_event.c',
  'site_cache.c',
  'step.c',
  'stream.c',
  'trace_file.c',
  'walker.c',
  'x86_instruction.c',
)

subdir('coresight')
subdir('spe')
if libipt.found()
  subdir('pt')
endif
