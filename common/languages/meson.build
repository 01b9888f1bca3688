common_sources += files(
  'exports.c',
  'name_table.c',
)
