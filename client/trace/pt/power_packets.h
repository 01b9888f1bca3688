/* What the MWAIT, PWRE, EXSTOP, PWRX and CBR packets say. */
#pragma once

#include "client/trace/power_event.h"
#include "client/trace/pt/packet_stream.h"

struct power_event power_packet_event(const struct pt_packet *packet);
/* Where it happened, or 0 if the trace does not say. `ahead` stands just after the packet. */
uint64_t power_packet_address(struct packet_stream ahead, struct pt_packet packet);
