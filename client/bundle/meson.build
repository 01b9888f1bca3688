client_sources += files(
  'bundle.c',
  'tar_writer.c',
)
