client_sources = []

subdir('commands')
subdir('link')
subdir('pt')
subdir('record')
subdir('recording')
subdir('sources')
subdir('symbols')
subdir('terminal')
subdir('trace')
subdir('views')
