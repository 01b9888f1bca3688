#include "client/trace/pt/intel_pt.h"

#include "client/trace/pt/decoder.h"
#include "client/trace/pt/packets.h"
#include "client/trace/pt/setup.h"
#include "client/trace/pt/sync_point.h"

static bool find_sync(const void *bytes, size_t size, size_t from, struct sync_span *ret)
{
	struct sync_point point;

	if (!sync_point_find(bytes, size, from, &point))
		return false;
	*ret = (struct sync_span){point.start, point.end, point.complete};
	return true;
}

const struct trace_decoder intel_pt_decoder = {
	.read_setup = pt_setup_read,
	.has_branches = pt_event_has_branches,
	.find_sync = find_sync,
	.sync_size = PSB_SIZE,
	.start_time = pt_piece_start_time,
	.decode = pt_decode_piece,
	.scan_packets = pt_scan_packets,
	.packet_names = pt_packet_names,
};
