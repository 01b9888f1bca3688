common_sources = []

subdir('base')
subdir('binaries')
subdir('host')
subdir('languages')
subdir('perfdata')
subdir('protocol')
subdir('tasks')
subdir('unwind')
