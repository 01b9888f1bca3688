daemon_sources += files(
  'process_memory.c',
)
