subdir('pt')
