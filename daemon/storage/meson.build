daemon_sources += files(
  'archive.c',
  'archive_cache.c',
  'file_info.c',
  'holds.c',
  'recovery.c',
  'storage.c',
)
