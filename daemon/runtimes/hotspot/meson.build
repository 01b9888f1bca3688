daemon_sources += files(
  'callers.c',
  'code_cache.c',
  'frame_extent.c',
  'hotspot.c',
  'interpreter.c',
  'java_frames.c',
  'layout.c',
  'methods.c',
  'reuse.c',
  'scopes.c',
  'vm.c',
)
