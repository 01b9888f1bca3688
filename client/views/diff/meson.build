client_sources += files(
  'difference.c',
)
