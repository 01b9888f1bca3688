# systemd looks here for both /usr and /usr/local.
unit_dir = 'lib/systemd/system'

configure_file(input: 'tracerd.service.in', output: 'tracerd.service', install_dir: unit_dir,
  configuration: {
    'bindir': get_option('prefix') / get_option('bindir'),
    'arguments': config_dir == '/etc/tracerd' ? '' : ' --config "@0@/tracerd.conf"'.format(config_dir),
    'capabilities': ' '.join([
      'CAP_PERFMON', 'CAP_SYS_ADMIN', 'CAP_IPC_LOCK', 'CAP_SYSLOG', 'CAP_SYS_RAWIO',
      'CAP_SYS_PTRACE', 'CAP_CHECKPOINT_RESTORE', 'CAP_DAC_READ_SEARCH',
    ]),
  },
)
install_data('tracerd.socket', install_dir: unit_dir)
install_data('tracerd.sysusers', rename: 'tracerd.conf', install_dir: 'lib/sysusers.d')
