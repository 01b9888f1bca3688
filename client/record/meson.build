client_sources += files(
  'command.c',
  'defaults.c',
  'interrupts.c',
  'live.c',
  'live_window.c',
  'output.c',
  'session.c',
)
