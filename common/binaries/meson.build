common_sources += files(
  'beneath.c',
  'demangle.c',
  'draft.c',
  'function.c',
  'identity.c',
  'jit.c',
  'kernel.c',
  'sections.c',
  'segments.c',
  'stamp.c',
  'store.c',
)
