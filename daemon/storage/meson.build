daemon_sources += files(
  'archive.c',
  'file_info.c',
  'retention.c',
  'storage.c',
)
