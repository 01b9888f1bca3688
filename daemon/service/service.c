#include "daemon/service/service.h"

#include "daemon/binaries/catalog.h"
#include "daemon/policy/archive_saver.h"
#include "daemon/policy/deletions.h"
#include "daemon/policy/disk_monitor.h"
#include "daemon/policy/fleet_push.h"
#include "daemon/policy/metrics_file.h"
#include "daemon/policy/on_file.h"
#include "daemon/policy/repair.h"
#include "daemon/policy/retention.h"
#include "daemon/policy/retry.h"
#include "daemon/policy/stop_on_fault.h"
#include "daemon/policy/store_limits.h"
#include "daemon/policy/store_sweep.h"
#include "daemon/programs/client_runner.h"
#include "daemon/session/system_driver.h"

#define QUERIES_AT_ONCE 2
#define QUERIES_WAITING 16

/* In the order in which they hear events. Those that await files come before retention. */
static const struct policy_type *const policy_types[] = {
	&on_file_policy,    &store_sweep_policy,  &retention_policy,	 &store_limits_policy,
	&repair_policy,	    &deletions_policy,	  &disk_monitor_policy,	 &retry_policy,
	&fleet_push_policy, &metrics_file_policy, &archive_saver_policy, NULL,
};

static const struct policy_type *const private_policy_types[] = {
	&store_sweep_policy,
	&stop_on_fault_policy,
	NULL,
};

struct error *service_new(struct event_base *base, const struct storage *storage,
			  const struct service_setup *setup, struct config *config,
			  struct service **ret)
{
	AUTO(service_destroy) struct service *service = NEW(struct service);
	struct session_table *sessions = &service->sessions;
	const struct catalog_config catalog = {
		.store_path = setup->shared_store ? setup->shared_store : storage->store_path,
		.shared = setup->shared_store != NULL,
	};

	service->setup = *setup;
	service->config = config;
	service->host = host_new(NULL);
	*sessions = (struct session_table){
		.driver = &system_driver,
		.config = config,
		.storage = storage,
		.host = service->host,
		.base = base,
		.private = setup->private,
	};
	TRY(mailbox_new(base, &sessions->mailbox));
	TRY(catalog_open(&catalog, &sessions->catalog));
	sessions->disk = worker_new(sessions->mailbox, "disk");
	sessions->jobs = worker_new(sessions->mailbox, "jobs");
	service->queries = client_runner_new(sessions, "query", QUERIES_AT_ONCE, QUERIES_WAITING);
	for (const struct policy_type *const *type = setup->private ? private_policy_types
								    : policy_types;
	     *type; type++)
		policies_add(&service->policies, *type, sessions);
	*ret = MOVE(service);
	return NULL;
}

void service_destroy(struct service *service)
{
	struct session_table *sessions = &service->sessions;

	policies_clear(&service->policies);
	client_runner_destroy(service->queries);
	while (sessions->first)
		session_destroy(sessions->first);
	worker_destroy(sessions->jobs);
	worker_destroy(sessions->disk);
	if (sessions->catalog)
		catalog_close(sessions->catalog);
	if (sessions->mailbox)
		mailbox_destroy(sessions->mailbox);
	host_destroy(service->host);
	config_destroy(service->config);
	free(service);
}

bool service_is_idle(const struct service *service)
{
	SESSIONS_EACH(session, &service->sessions)
		if (session->phase != PHASE_IDLE || session->operations)
			return false;
	return worker_is_idle(service->sessions.disk) && worker_is_idle(service->sessions.jobs) &&
	       client_runner_is_idle(service->queries) && !policies_are_busy(&service->policies);
}
