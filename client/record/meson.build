client_sources += files(
  'command.c',
  'defaults.c',
  'output.c',
  'take.c',
)
