client_sources += files(
  'arguments.c',
  'call_lines.c',
  'call_reader.c',
  'constants.c',
  'summary.c',
)
