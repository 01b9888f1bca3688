#include "client/trace/pt/power_packets.h"

struct power_event power_packet_event(const struct pt_packet *packet)
{
	const __typeof__(packet->payload) *it = &packet->payload;

	switch (packet->type) {
	case ppt_mwait:
		return (struct power_event){POWER_MWAIT,
					    {(uint8_t)it->mwait.hints, (uint8_t)it->mwait.ext}};
	case ppt_pwre:
		return (struct power_event){POWER_ENTRY,
					    {it->pwre.state, it->pwre.sub_state, it->pwre.hw}};
	case ppt_pwrx:
		return (struct power_event){POWER_EXIT,
					    {it->pwrx.last, it->pwrx.deepest,
					     (uint8_t)(it->pwrx.interrupt | it->pwrx.store << 2 |
						       it->pwrx.autonomous << 3)}};
	case ppt_cbr:
		return (struct power_event){POWER_FREQUENCY, {it->cbr.ratio}};
	default:
		return (struct power_event){.kind = POWER_STOP};
	}
}

/* MWAIT and PWRE happen where the EXSTOP that follows them says. */
uint64_t power_packet_address(struct packet_stream ahead, struct pt_packet packet)
{
	for (int passed = 0; passed < 2 && (packet.type == ppt_mwait || packet.type == ppt_pwre);
	     passed++)
		if (!packet_stream_next(&ahead, &packet))
			return 0;
	return packet.type == ppt_exstop && packet.payload.exstop.ip &&
			       packet_stream_take(&ahead, ppt_fup, &packet)
		       ? packet.payload.ip.ip
		       : 0;
}
