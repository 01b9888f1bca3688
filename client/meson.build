client_sources = []

subdir('bundle')
subdir('commands')
subdir('link')
subdir('profile')
subdir('record')
subdir('recording')
subdir('sources')
subdir('stacks')
subdir('symbols')
subdir('terminal')
subdir('trace')
subdir('views')
