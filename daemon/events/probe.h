/*
 * A place in code where a uprobe or kprobe fires, and the two ways to open an event on it.
 *
 * The probe PMUs leave nothing behind, but their events can't be inherited: the kernel would read
 * the probe's name from the child's memory, and fail the target's fork. A probe that is defined in
 * tracefs is an ordinary tracepoint, so it reaches a new thread from its first instruction.
 */
#pragma once

#include "common/host/event.h"
#include "common/host/host.h"

struct probe;

/* Whether this process may define probes of this kind in tracefs. */
bool probe_can_be_defined(const struct host *host, enum event_kind kind);

/* `file_fd` is duplicated. The probe needs at least one point. */
struct error *probe_in_file(int file_fd, struct probe **ret) MUST_USE;
/* Both are offsets in the file; no semaphore is 0. `values` is "", or from fetch_compose. */
void probe_add_point(struct probe *probe, uint64_t offset, uint64_t semaphore, const char *values);
/* `symbol` may end in +OFFSET, or be an address. */
struct error *probe_in_kernel(const char *symbol, const char *values, struct probe **ret) MUST_USE;
/* After its events are closed. */
void probe_destroy(struct probe *probe);
DEFINE_CLEANUP(struct probe, probe_destroy)

bool probe_has_values(const struct probe *probe);
/* Whether it is more than a probe PMU can take. */
bool probe_needs_definition(const struct probe *probe);
struct error *probe_define(struct probe *probe, const struct host *host, bool on_return) MUST_USE;
/* In place of that: moves the tracepoint of `old` here, so that its format and id stay. */
struct error *probe_take_over(struct probe *probe, struct probe *old, bool on_return) MUST_USE;
/* Makes the spec that of the tracepoint which a defined probe is, so that files have its values. */
void probe_describe(const struct probe *probe, struct event_spec *spec);
/* Points an attr of a probe PMU at this probe, for as long as the probe lives. */
void probe_aim(const struct probe *probe, struct perf_event_attr *attr);
