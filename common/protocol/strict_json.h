/* Parsing JSON without the liberties that json-c takes even in its strict mode. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/*
 * The text must be one object, in UTF-8, at most PROTOCOL_MAX_DEPTH deep, with no repeated key,
 * no NUL in a string, no lone surrogate and no number that 64 bits can't hold.
 */
struct error *json_parse_object(const char *text, size_t size, struct json_object **ret) MUST_USE;
