daemon_sources += files(
  'operation.c',
  'run.c',
  'saved_state.c',
  'session.c',
  'session_files.c',
  'session_holds.c',
  'start_checks.c',
  'state_machine.c',
  'system_driver.c',
)
