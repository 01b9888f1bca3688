/*
 * dump: each file's header, records and Intel PT packets, or their counts. Records come as they
 * are stored. With a filter, the kernel's records come by time, and then the AUX data.
 */
#pragma once

#include "client/recording/recording.h"

struct error *dump_print(struct recording *recording, bool stats, bool json) MUST_USE;
