/* The unprivileged process that parses ELF files for the daemon. A reader starts it. */
#pragma once

/* Enters the sandbox, and answers on INSPECTOR_SOCKET_FD until the other end is closed. */
void inspector_child_run(void) __attribute__((noreturn));
