client_sources += files(
  'clock.c',
  'decoder.c',
  'intel_pt.c',
  'packet_reader.c',
  'packet_stream.c',
  'packets.c',
  'power_packets.c',
  'setup.c',
  'sync_point.c',
)
