client_sources += files(
  'spe_buffer.c',
  'spe_operation.c',
  'spe_samples.c',
)
