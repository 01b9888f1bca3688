daemon_sources += files(
  'archive.c',
  'file_info.c',
  'holds.c',
  'recovery.c',
  'storage.c',
)
