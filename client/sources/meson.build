client_sources += files(
  'bundles.c',
  'directory.c',
  'moment.c',
  'scratch.c',
  'source_file.c',
  'sources.c',
  'time_range.c',
  'unpack.c',
)
