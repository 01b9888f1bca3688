/*
 * Turns the kernel's records into those that a file holds. A mapping gets its build id, and a
 * sample with stack memory gets a call chain in its place.
 */
#pragma once

#include "common/tasks/task_table.h"
#include "daemon/sink/sink.h"

struct binary;
struct refiner;

/* `sideband_id` is the event that the records which it makes up belong to. */
struct refiner *refiner_new(const struct sink_config *config, uint64_t sideband_id);
/* After everything that uses its modules. */
void refiner_free(struct refiner *refiner);

/* Each module's `binding` is its `struct binary`, or NULL. */
struct module_set *refiner_modules(const struct refiner *refiner);
/* The attr of an event's refined records. */
struct perf_event_attr refined_attr(const struct sink_event *event);

/*
 * These give the record itself or one that is valid until the next call, or NULL for a record
 * that is malformed. `upcoming` holds the records that follow. The second takes `binary`.
 */
const struct perf_event_header *refiner_sample(struct refiner *refiner,
					       const struct perf_event_header *record,
					       struct cursor upcoming);
const struct perf_event_header *refiner_mapping(struct refiner *refiner,
						const struct perf_event_header *record,
						struct binary *binary);
/* Any other record stays as it is. False for one that has no place in a file. */
bool refiner_sideband(struct refiner *refiner, const struct perf_event_header *record);

/* The records that are to follow one of the kernel's, other than a sample, once it is refined. */
struct cursor refiner_sequel(struct refiner *refiner, const struct perf_event_header *record,
			     const struct clock_pair *now);
/* Those that are to end a round: the mappings of kernel modules that have been loaded. */
struct cursor refiner_new_modules(struct refiner *refiner, const struct clock_pair *now);
