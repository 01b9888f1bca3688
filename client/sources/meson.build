client_sources += files(
  'directory.c',
  'moment.c',
  'source_file.c',
  'sources.c',
  'time_range.c',
)
