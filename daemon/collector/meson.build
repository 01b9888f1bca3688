daemon_sources += files(
  'cgroup_paths.c',
  'collector.c',
  'collector_actions.c',
  'collector_loop.c',
  'collector_notices.c',
  'collector_priority.c',
  'copy_records.c',
  'stack_tops.c',
  'synthesize.c',
)
