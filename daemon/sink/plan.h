/* What all the files of one recording have in common. It never changes once it is made. */
#pragma once

#include "common/host/auxtrace.h"
#include "common/perfdata/writer_features.h"
#include "daemon/binaries/idle_map.h"
#include "daemon/sink/sink_config.h"

struct sink_plan {
	struct sink_config config;
	struct writer_event *events; /* as the files describe them */
	struct feature_set machine;
	struct buffer opening; /* the records that each file starts with */

	const struct aux_driver *aux; /* NULL without a hardware trace */
	bool traces_kernel;
	/* Traces and raw stacks are decoded later, so any code that is mapped may be needed. */
	bool needs_all_mappings;
	bool has_branches; /* samples hold addresses other than their stacks' */
	uint64_t sideband_id, sample_id, aux_id; /* the events that made-up records belong to */
	struct idle_map *idle_map; /* filled by the thread that writes, if it meets pid 0 */
};

/* Clear the plan either way. */
struct error *sink_plan_make(const struct sink_config *config, struct sink_plan *ret) MUST_USE;
void sink_plan_clear(struct sink_plan *plan);

/* For a made-up record about a task. */
static inline struct record_origin sink_plan_origin(const struct sink_plan *plan, int32_t pid,
						    int32_t tid, uint64_t time)
{
	return (struct record_origin){
		.id = plan->sideband_id, .time = time, .pid = pid, .tid = tid};
}
