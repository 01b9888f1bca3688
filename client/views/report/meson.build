client_sources += files(
  'report.c',
  'report_sheet.c',
  'report_syscalls.c',
)
