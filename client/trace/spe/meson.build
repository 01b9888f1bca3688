client_sources += files(
  'packets.c',
)
