client_sources += files(
  'flow_timeline.c',
  'sample_timeline.c',
  'timeline.c',
  'timeline_notes.c',
)
