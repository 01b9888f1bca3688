config_dir = get_option('prefix') / get_option('sysconfdir') / 'tracerd'

install_emptydir(config_dir / 'tracerd.conf.d')
# install_data would replace the operator's file at each upgrade.
meson.add_install_script('sh', '-c', 'test -e "$DESTDIR$1" || install -m 644 "$0" "$DESTDIR$1"',
  files('tracerd.conf'), config_dir / 'tracerd.conf')

install_data('tracectl.bash', rename: 'tracectl',
  install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('tracectl.zsh', rename: '_tracectl',
  install_dir: get_option('datadir') / 'zsh/site-functions')
