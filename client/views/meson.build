client_sources += files(
  'function_name.c',
  'output_file.c',
  'overview.c',
)

subdir('annotate')
subdir('diff')
subdir('dump')
subdir('export')
subdir('history')
subdir('report')
subdir('script')
subdir('status')
subdir('syscalls')
subdir('timeline')
subdir('top')
subdir('web')
