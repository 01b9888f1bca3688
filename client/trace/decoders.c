#include "client/trace/decoders.h"

#include "client/trace/coresight/coresight.h"
#include "client/trace/pt/intel_pt.h"
#include "client/trace/spe/packets.h"

static const struct trace_format formats[] = {
#ifdef HAVE_LIBIPT
	{AUXTRACE_INTEL_PT, "intel_pt", "Intel PT", "libipt", &intel_pt_decoder},
#else
	{AUXTRACE_INTEL_PT, "intel_pt", "Intel PT", "libipt", NULL},
#endif
	{AUXTRACE_CORESIGHT, "cs_etm", "CoreSight", "libopencsd", &coresight_decoder},
	{AUXTRACE_ARM_SPE, "arm_spe", "Arm SPE", NULL, &arm_spe_decoder},
};

const struct trace_format *trace_format_find(uint32_t aux_type)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i].aux_type == aux_type)
			return &formats[i];
	return NULL;
}

struct error *trace_format_check(const struct trace_format *format)
{
	if (format->decoder)
		return NULL;
	return error_hint(error_new(ERROR_UNSUPPORTED,
				    "Can't decode %s: this tracectl was built without %s.",
				    format->title, format->library),
			  "Decode it on another machine, or choose another event with --event.");
}
