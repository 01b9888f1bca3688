/* A file's USDT probes, as the Events method lists events. For the client alone: it reads the file.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* Appends to both arrays. */
struct error *usdt_list(const char *path, struct json_object *events, struct json_object *warnings)
	MUST_USE;
