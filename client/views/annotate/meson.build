client_sources += files(
  'annotation.c',
  'listing.c',
  'listing_output.c',
)
