/*
 * libopencsd, which reads the packets of one trace unit and says which instructions ran. It is
 * loaded on first use: it brings the C++ library, which would slow every start of tracectl.
 */
#pragma once

#include "common/base/error.h"
#include "common/perfdata/coresight_format.h"

#include <opencsd/c_api/ocsd_c_api_types.h>

/* How a unit was built and set up. Units that are alike in this can share a decoder. */
struct etm_configuration {
	uint32_t registers[TRCDEVARCH + 1]; /* the trace id is left 0 */
	uint32_t is_ete;
};

/* Offsets are into the bytes that are fed. */
struct etm_listener {
	/* Each packet as it is read, which may be well before what it leads to. */
	void (*packet)(void *context, size_t offset, size_t size, const ocsd_etmv4_i_pkt *packet);
	/* These two may be NULL. The first returns false to stop; the second gives bytes copied. */
	bool (*element)(void *context, size_t offset, const ocsd_generic_trace_elem *element);
	size_t (*read_code)(void *context, uint64_t address, void *out, size_t size);
	void *context;
};

struct etm_decoder;

/* Call it before anything else. Further calls cost little. */
struct error *etm_library_load(void) MUST_USE;

/* Any thread may take one, and must give it back. NULL if the library refuses the registers. */
struct etm_decoder *etm_decoder_take(const struct etm_configuration *configuration,
				     struct etm_listener listener);
void etm_decoder_give_back(struct etm_decoder *decoder);
DEFINE_CLEANUP(struct etm_decoder, etm_decoder_give_back)

/* Makes it forget all and wait for an alignment packet, as it does when it is taken. */
void etm_decoder_reset(struct etm_decoder *decoder);
/* False when it has stopped, and must be reset. */
bool etm_decoder_feed(struct etm_decoder *decoder, const void *bytes, size_t from, size_t to);
/* No more will be fed, so it gives up the elements that it holds back. */
void etm_decoder_finish(struct etm_decoder *decoder);
