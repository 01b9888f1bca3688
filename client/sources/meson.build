client_sources += files(
  'sources.c',
  'time_range.c',
)
