daemon_sources += files(
  'memory_reader.c',
)
daemon_sources += bpf_bytes.process('memory_reader.bpf.c')
