/* dump, for a processor trace: its packets and their counts, under perf's names. */
#pragma once

#include "client/trace/decoder.h"
#include "common/base/json.h"
#include "common/perfdata/reader.h"

/* One for a whole dump, over any number of files. */
struct packet_dump;

enum packet_listing { PACKETS_COUNTED, PACKETS_AS_TEXT, PACKETS_AS_JSON };

/* Unless they are only counted, each packet is a line on stdout. */
struct packet_dump *packet_dump_new(const struct trace_decoder *decoder,
				    enum packet_listing listing);
void packet_dump_free(struct packet_dump *dump);
DEFINE_CLEANUP(struct packet_dump, packet_dump_free)

/* For each AUXTRACE record of a file in the decoder's format, in file order. */
struct error *packet_dump_chunk(struct packet_dump *dump, const struct perfdata_reader *reader,
				const struct perfdata_aux_chunk *chunk) MUST_USE;
/* For the trace in an AUX sample. */
void packet_dump_sample(struct packet_dump *dump, struct cursor trace);

/* {"TNT": n, ...}, for the kinds that were seen. The caller owns it. */
struct json_object *packet_dump_counts(const struct packet_dump *dump);
