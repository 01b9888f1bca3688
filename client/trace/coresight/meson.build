client_sources += files(
  'coresight.c',
  'decoder.c',
  'frames.c',
  'library.c',
  'setup.c',
  'streams.c',
  'sync_point.c',
)
