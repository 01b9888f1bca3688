/* The unprivileged process that reads ELF files for the daemon: tracerd itself, run again. */
#pragma once

/* When this is the first argument, main returns inspector_child_main() and does nothing else. */
#define INSPECTOR_FLAG "--inspector"

int inspector_child_main(void);
