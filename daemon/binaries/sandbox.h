/* Takes from this process all that it does not need to compute on the descriptors it is sent. */
#pragma once

#include "common/base/error.h"

/* A kernel without seccomp filters is no error, but gives a warning that must reach the user. */
struct error *sandbox_enter(struct error **ret_warning) MUST_USE;
