/* Takes from this process all that it does not need to compute on the descriptors it is sent. */
#pragma once

#include "common/base/error.h"

struct error *sandbox_enter(void) MUST_USE;
