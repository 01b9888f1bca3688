#include "client/trace/coresight/coresight.h"

#include "client/trace/coresight/decoder.h"
#include "client/trace/coresight/setup.h"
#include "client/trace/coresight/streams.h"
#include "client/trace/coresight/sync_point.h"

const struct trace_decoder coresight_decoder = {
	.read_setup = coresight_setup_read,
	.clear_setup = coresight_setup_clear,
	.take_record = coresight_setup_take_record,
	.find_streams = coresight_find_streams,
	.find_sync = coresight_find_sync,
	.sync_size = ASYNC_SIZE,
	.start_time = coresight_piece_start_time,
	.decode = coresight_decode_piece,
};
