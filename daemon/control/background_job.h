/* For a call whose reply takes a while to make. */
#pragma once

#include "daemon/control/call.h"

/* Runs off the main thread. It may read the call, and what never changes in its service. */
typedef struct error *background_job_work(const struct call *call, struct json_object **ret_reply);

/* Ends the call with the work's reply or error. */
void background_job_submit(struct call *call, background_job_work *work);
