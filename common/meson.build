common_sources = []

subdir('base')
subdir('binaries')
subdir('host')
subdir('perfdata')
subdir('protocol')
subdir('tasks')
subdir('unwind')
