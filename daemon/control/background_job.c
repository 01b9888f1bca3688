#include "daemon/control/background_job.h"

#include "daemon/service/service.h"
#include "daemon/session/operation.h"

struct background_job {
	struct call *call;
	background_job_work *work;
	struct json_object *reply;
};

static struct error *run_job(void *context)
{
	struct background_job *job = context;

	return job->work(job->call, &job->reply);
}

static void on_done(void *context, struct error *error)
{
	AUTO_FREE struct background_job *job = context;

	if (error)
		call_fail(job->call, error);
	else
		call_reply(job->call, job->reply);
}

void background_job_submit(struct call *call, background_job_work *work)
{
	struct background_job job = {.call = call, .work = work};

	if (call->service->sessions.stopping)
		call_fail(call, error_shutting_down());
	else
		worker_submit(call->service->sessions.jobs, run_job, on_done,
			      xmemdup(&job, sizeof(job)));
}
