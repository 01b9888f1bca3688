daemon_sources += files(
  'capture_queue.c',
  'frame_reader.c',
  'process_memory.c',
)
daemon_sources += bpf_bytes.process('frame_reader.bpf.c')
