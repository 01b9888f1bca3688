daemon_sources += files(
  'code_table.c',
  'line_table.c',
  'python.c',
)
