client_sources += files(
  'binary_index.c',
  'file.c',
  'notes.c',
  'options.c',
  'plan.c',
  'profile.c',
  'recording.c',
  'samples.c',
  'stack_maker.c',
  'tracepoint_format.c',
  'tracepoints.c',
  'tracing_data.c',
)
