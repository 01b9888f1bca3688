client_sources += files(
  'command.c',
  'defaults.c',
  'interrupts.c',
  'live.c',
  'output.c',
  'session.c',
)
