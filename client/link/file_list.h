/* The Files method, for a daemon of any version. */
#pragma once

#include "client/link/link.h"

/*
 * Takes `parameters`. Version 1.0.0 knows neither `limit` nor `binaries`, so it is asked again
 * without them, and its reply is cut to the limit here.
 */
struct error *link_list_files(struct link *link, struct json_object *parameters,
			      struct json_object **ret) MUST_USE;
