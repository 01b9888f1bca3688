/* report --syscalls: calls, errors and times for each system call, from the raw_syscalls events. */
#pragma once

#include "client/recording/recording.h"

/* Reads the recording, and then prints on stdout. */
struct error *report_print_syscalls(struct recording *recording, bool json) MUST_USE;
