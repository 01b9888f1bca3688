client_sources += files(
  'chain.c',
  'language_frames.c',
  'locator.c',
)
