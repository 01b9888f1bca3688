daemon_sources += files(
  'call_timer.c',
  'pressure.c',
  'trigger.c',
  'watch.c',
)
