common_sources += files(
  'address_space.c',
  'module.c',
  'task_table.c',
)
