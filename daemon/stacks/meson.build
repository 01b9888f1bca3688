daemon_sources += files(
  'jit_stubs.c',
  'kernel_layout.c',
  'moved_code.c',
  'stack_queue.c',
  'stack_reader.c',
)
daemon_sources += bpf_bytes.process('stack_reader.bpf.c')
