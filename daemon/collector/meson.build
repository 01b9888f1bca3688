daemon_sources += files(
  'collector.c',
  'collector_actions.c',
  'collector_loop.c',
  'collector_notices.c',
  'collector_priority.c',
  'copy_records.c',
  'stack_tops.c',
  'synthesize.c',
)
