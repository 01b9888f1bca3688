common_sources += files(
  'fetch.c',
  'line_sites.c',
  'site.c',
  'usdt.c',
  'usdt_list.c',
  'usdt_operands.c',
)
