client_sources += files(
  'chain.c',
  'locator.c',
)
