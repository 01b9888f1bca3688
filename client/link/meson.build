client_sources += files(
  'cache.c',
  'download.c',
  'file_list.c',
  'link.c',
  'mirror.c',
  'private_daemon.c',
  'socket.c',
  'ssh.c',
)
