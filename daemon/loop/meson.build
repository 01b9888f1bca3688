daemon_sources += files(
  'mailbox.c',
  'worker.c',
)
