/* The methods that tell what this machine can trace. */
#include "daemon/control/handlers.h"

#include "common/host/probe.h"
#include "daemon/control/background_job.h"
#include "daemon/service/service.h"

static struct error *probe(const struct call *call, struct json_object **ret_reply)
{
	*ret_reply = host_probe(call->service->host);
	return NULL;
}

struct error *handle_probe(struct call *call)
{
	background_job_submit(call, probe);
	return NULL;
}

static struct error *list_events(const struct call *call, struct json_object **ret_reply)
{
	*ret_reply = host_list_events(call->service->host);
	return NULL;
}

struct error *handle_events(struct call *call)
{
	background_job_submit(call, list_events);
	return NULL;
}
