/* What this process can trace on this machine: the replies of Probe and Events. */
#pragma once

#include "common/base/json.h"
#include "common/host/host.h"

/*
 * {"kernel", "cpu", "cpus", "uid", "checks": [{"name", "status", "detail", "hint"}]}, where the
 * status is "ok", "limited" or "unavailable". It opens events on itself, for some milliseconds.
 */
struct json_object *host_probe(const struct host *host);
/* {"events": [{"name", "kind", "description"}], "warnings": [text]} */
struct json_object *host_list_events(const struct host *host);

/* Varlink IDL: the types that the replies use, and the fields of each reply in parentheses. */
#define PROBE_IDL_TYPES                                                                            \
	"type Check (name: string, status: (ok, limited, unavailable), detail: string, "           \
	"hint: ?string)\n\n"                                                                       \
	"type Event (name: string, kind: string, description: ?string)\n"
#define PROBE_IDL_REPLY "(kernel: string, cpu: ?string, cpus: string, uid: int, checks: []Check)"
#define EVENTS_IDL_REPLY "(events: []Event, warnings: []string)"
