/* Hands a request to its method's handler. */
#pragma once

#include "daemon/control/call.h"

/* Ends the call with an error if the message is not a sound request. */
void dispatch(struct call *call, const char *message, size_t size);
