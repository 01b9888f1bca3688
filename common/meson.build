common_sources = []

subdir('base')
subdir('binaries')
subdir('host')
subdir('languages')
subdir('perfdata')
subdir('probes')
subdir('protocol')
subdir('syscalls')
subdir('tasks')
subdir('unwind')
