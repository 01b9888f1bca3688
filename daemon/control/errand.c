#include "daemon/control/errand.h"

#include "daemon/session/operation.h"

struct errand {
	struct call *call;
	errand_work *work;
	struct json_object *reply;
};

static struct error *run_errand(void *context)
{
	struct errand *errand = context;

	return errand->work(errand->call, &errand->reply);
}

static void on_done(void *context, struct error *error)
{
	AUTO_FREE struct errand *errand = context;

	if (error)
		call_fail(errand->call, error);
	else
		call_reply(errand->call, errand->reply);
}

void errand_submit(struct call *call, errand_work *work)
{
	struct errand errand = {.call = call, .work = work};

	if (call->service->stopping)
		call_fail(call, error_shutting_down());
	else
		worker_submit(call->service->errands, run_errand, on_done,
			      xmemdup(&errand, sizeof(errand)));
}
