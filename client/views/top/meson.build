client_sources += files(
  'top.c',
  'top_level.c',
  'top_screen.c',
  'top_table.c',
)
