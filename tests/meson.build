cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

support = static_library('support',
  files(run_command('find', 'support', '-name', '*.c', check: true).stdout().split()),
  dependencies: [daemon, client, cmocka],
)
foreach source : run_command('find', 'unit', '-name', '*.c', check: true).stdout().split()
  name = import('fs').stem(source)
  test(name, executable(name, source, link_with: support, dependencies: [daemon, client, cmocka]),
    suite: 'unit', timeout: 120)
endforeach
