/* A label that a session puts on all of its samples, written as KEY=VALUE. */
#pragma once

#include "common/base/error.h"

struct error *label_check(const char *text) MUST_USE;
/* Of those that label_check has accepted: there are not too many, and no key comes twice. */
struct error *labels_check(const struct strings *labels) MUST_USE;
