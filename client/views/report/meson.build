client_sources += files(
  'flow_report.c',
  'flow_rows.c',
  'overview.c',
  'report_flat.c',
  'report_rows.c',
  'report_sheet.c',
  'report_syscalls.c',
  'report_tree.c',
)
