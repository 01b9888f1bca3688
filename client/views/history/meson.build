client_sources += files(
  'history.c',
)
