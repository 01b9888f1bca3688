daemon_sources += files(
  'archive.c',
  'file_info.c',
  'recovery.c',
  'storage.c',
)
