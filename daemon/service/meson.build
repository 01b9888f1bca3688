daemon_sources += files(
  'reload.c',
  'restore.c',
  'service.c',
)
