common_sources += files(
  'abi.c',
  'selection.c',
  'signature.c',
)
