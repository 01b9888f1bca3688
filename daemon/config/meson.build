daemon_sources += files(
  'capabilities.c',
  'config.c',
  'config_syntax.c',
)
