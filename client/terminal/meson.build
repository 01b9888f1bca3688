client_sources += files(
  'progress.c',
  'screen.c',
  'table.c',
  'terminal.c',
)
