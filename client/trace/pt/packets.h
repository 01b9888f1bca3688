/* The packets of Intel PT as text, under perf's names. */
#pragma once

#include "client/trace/decoder.h"

extern const char *const pt_packet_names[PACKET_KINDS_MAX];

size_t pt_scan_packets(struct packet_scan *scan);
