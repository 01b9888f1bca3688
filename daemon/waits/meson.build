daemon_sources += files(
  'bpf_source.c',
  'ledger.c',
  'sleeper.c',
  'sleeper_frames.c',
  'switch_source.c',
  'thread_status.c',
  'wait_sample.c',
  'waits.c',
)

daemon_sources += bpf_bytes.process('scheduler.bpf.c')
