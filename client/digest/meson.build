client_sources += files(
  'cache_directory.c',
  'condenser.c',
  'digest.c',
  'digest_cache.c',
  'meanings.c',
  'player.c',
  'regrouper.c',
  'sums.c',
  'totals_player.c',
)
