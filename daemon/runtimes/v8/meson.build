daemon_sources += files(
  'build.c',
  'cache.c',
  'code.c',
  'functions.c',
  'heap.c',
  'js_frames.c',
  'liveness.c',
  'maglev.c',
  'positions.c',
  'script.c',
  'translation.c',
  'v8.c',
)
