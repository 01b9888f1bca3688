client_sources += files(
  'output_file.c',
)

subdir('annotate')
subdir('dump')
subdir('export')
subdir('report')
subdir('script')
subdir('status')
subdir('timeline')
