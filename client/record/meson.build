client_sources += files(
  'command.c',
  'defaults.c',
  'interrupts.c',
  'output.c',
  'session.c',
)
