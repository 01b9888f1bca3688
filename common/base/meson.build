common_sources += files(
  'buffer.c',
  'build_id.c',
  'error.c',
  'file.c',
  'file_range.c',
  'flat_map.c',
  'json.c',
  'log.c',
  'memory.c',
  'shell.c',
  'text.c',
  'units.c',
)
