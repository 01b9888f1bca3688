daemon_sources += files(
  'builds.c',
  'capture_queue.c',
  'frame_reader.c',
  'function_names.c',
  'language_stack.c',
  'process_memory.c',
  'runtime_types.c',
  'runtimes.c',
)
daemon_sources += bpf_bytes.process('frame_reader.bpf.c')

subdir('hotspot')
subdir('python')
subdir('v8')
