client_sources += files(
  'download.c',
  'link.c',
  'mirror.c',
  'private_daemon.c',
  'socket.c',
  'ssh.c',
)
