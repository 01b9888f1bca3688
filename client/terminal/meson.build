client_sources += files(
  'progress.c',
  'table.c',
  'terminal.c',
)
