client_sources += files(
  'dump.c',
  'dump_fields.c',
  'packet_dump.c',
)
