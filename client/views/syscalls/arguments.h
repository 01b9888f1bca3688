/* A call's arguments and result, as strace would write them or as JSON. */
#pragma once

#include "client/views/syscalls/call.h"

/* With ", " or "," between them, and no brackets around them. */
void arguments_add(struct buffer *out, const struct call *call, bool json);
/* As text. */
void result_add(struct buffer *out, const struct call *call);
