common_sources += files(
  'fetch.c',
  'line_sites.c',
  'site.c',
  'site_search.c',
  'usdt.c',
  'usdt_list.c',
  'usdt_operands.c',
)
