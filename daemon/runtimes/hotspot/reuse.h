/*
 * A VM frees methods and compiled code, and puts others at their addresses. Its memory is read
 * some time after a sample, and what was read is kept. This decides whether such a reading holds
 * for the moment of a given sample, from the counters that the VM keeps for jstat.
 */
#pragma once

#include "daemon/runtimes/hotspot/layout.h"

/* What fills a freed address. */
enum tenant { TENANT_METHOD, TENANT_CODE, TENANT_COUNT };

#define POLLS_KEPT 64

struct compile_count {
	uint64_t time, count;
};

/* Times are by CLOCK_MONOTONIC. */
struct reuse_watch {
	struct process_memory *memory;
	const struct hotspot_layout *layout;
	uint64_t searched_top; /* the end of the counters when they were last searched */
	uint64_t unloaded_at, arrived_at[TENANT_COUNT]; /* addresses of counters, or 0 */

	/* As of the start of the present batch. */
	uint64_t batch_began, unloaded, arrived[TENANT_COUNT];
	bool ended;

	uint64_t latest_unloaded, quiet_since;	   /* no class has been unloaded after that time */
	struct compile_count compiles[POLLS_KEPT]; /* a ring */
	size_t polls;
};

/* When one thing is known to have been at its address. */
struct tenancy {
	uint64_t from, until;
	uint64_t unloaded, arrived; /* the counters at `until` */
	bool contested;		    /* another is known to have been there shortly before `from` */
	bool alive; /* it was in use then; what has been unloaded stays readable for a while */
};

/* Comes before any other read of a batch. */
void reuse_watch_poll(struct reuse_watch *watch, uint64_t batch_began);
/* The compile ids up to this one had been given out by `time`. */
uint64_t reuse_watch_compiles_before(const struct reuse_watch *watch, uint64_t time);

/*
 * Whether it can be assumed, with no read, that the thing had not been replaced by `time`.
 * `corroborated` says that the sample fits it in a way that a successor hardly would.
 */
bool tenancy_lasts(const struct tenancy *tenancy, const struct reuse_watch *watch,
		   enum tenant tenant, uint64_t time, bool corroborated);
/* For a thing that has just been read again for a sample at `time`, and is the same. */
void tenancy_extend(struct tenancy *tenancy, const struct reuse_watch *watch, enum tenant tenant,
		    uint64_t time);
/* For a thing that has just been read for the first time. `previous` may be NULL. */
struct tenancy tenancy_begin(struct reuse_watch *watch, enum tenant tenant, uint64_t time,
			     const struct tenancy *previous);
