daemon_sources += files(
  'config.c',
  'config_syntax.c',
)
