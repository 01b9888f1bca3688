client_sources += files(
  'sessions.c',
)
