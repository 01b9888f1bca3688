client_sources += files(
  'decoder.c',
  'intel_pt.c',
  'packets.c',
  'setup.c',
  'sync_point.c',
)
