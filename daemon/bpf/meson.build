daemon_sources += files(
  'gate.c',
  'object.c',
)

# bpf_bytes.process('NAME.bpf.c') gives NAME.bpf.bytes.h, the contents of an array.
sysroot = meson.get_external_property('sys_root', '/')
bpf_bytes = generator(find_program(meson.project_source_root() / 'tools/bpf-bytes'),
  output: '@BASENAME@.bytes.h',
  depfile: '@BASENAME@.bytes.h.d',
  arguments: [
    '@OUTPUT@', find_program('clang').full_path(), '@INPUT@',
    # The types that describe maps and kernel structures come from the debug information.
    '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-std=gnu11', '-ffreestanding',
    '-ffile-prefix-map=@0@=.'.format(meson.project_source_root()),
    '-Wall', '-Wextra', '-Wshadow', get_option('werror') ? '-Werror' : '-Wno-error',
    '-I', meson.project_source_root(),
    '-D__TARGET_ARCH_' + (host_machine.cpu_family() == 'aarch64' ? 'arm64' : 'x86'),
    '--sysroot=' + sysroot,
    '-idirafter', sysroot / 'usr/include' / host_machine.cpu_family() + '-linux-gnu',
  ],
)
