daemon_sources = []

subdir('binaries')
subdir('bpf')
subdir('collector')
subdir('config')
subdir('control')
subdir('events')
subdir('loop')
subdir('runtimes')
subdir('session')
subdir('sink')
subdir('storage')
subdir('trigger')
