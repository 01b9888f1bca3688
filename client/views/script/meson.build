client_sources += files(
  'flow_line.c',
  'flow_script.c',
  'flow_words.c',
  'output.c',
  'script.c',
  'script_frames.c',
  'script_operation.c',
)
