daemon_sources += files(
  'client_runner.c',
  'program.c',
  'spawn.c',
)
