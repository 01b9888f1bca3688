#include "daemon/session/service.h"

#include "daemon/binaries/catalog.h"
#include "daemon/session/deletions.h"
#include "daemon/session/disk_watch.h"
#include "daemon/session/metrics_file.h"
#include "daemon/session/on_file.h"
#include "daemon/session/pruner.h"
#include "daemon/session/session.h"

#include <utlist.h>

struct error *service_new(struct event_base *base, const struct storage *storage,
			  const struct service_setup *setup, struct config *config,
			  struct service **ret)
{
	AUTO(service_destroy) struct service *service = NEW(struct service);
	const struct catalog_config catalog = {
		.store_path = setup->shared_store ? setup->shared_store : storage->store_path,
		.shared = setup->shared_store != NULL,
	};

	service->base = base;
	service->storage = storage;
	service->setup = *setup;
	service->config = config;
	service->host = host_new(NULL);
	TRY(mailbox_new(base, &service->mailbox));
	TRY(catalog_open(&catalog, &service->catalog));
	service->disk = worker_new(service->mailbox, "disk");
	service->jobs = worker_new(service->mailbox, "errands");
	service->pruner = pruner_new(service);
	service->disk_watch = disk_watch_new(service);
	service->deletions = deletions_new(service);
	service->on_file = on_file_new(service);
	service->metrics_file = metrics_file_new(service);
	*ret = MOVE(service);
	return NULL;
}

void service_destroy(struct service *service)
{
	while (service->sessions)
		session_destroy(service->sessions);
	metrics_file_destroy(service->metrics_file);
	on_file_destroy(service->on_file);
	deletions_destroy(service->deletions);
	disk_watch_destroy(service->disk_watch);
	pruner_destroy(service->pruner);
	worker_destroy(service->jobs);
	worker_destroy(service->disk);
	if (service->catalog)
		catalog_close(service->catalog);
	if (service->mailbox)
		mailbox_destroy(service->mailbox);
	host_destroy(service->host);
	config_destroy(service->config);
	free(service);
}

void service_stop(struct service *service)
{
	service->stopping = true;
	on_file_cancel(service->on_file);
	SESSIONS_EACH(session, service)
		if (session->collector)
			session_stop_collector(session, REASON_SHUTDOWN);
}

bool service_is_idle(const struct service *service)
{
	SESSIONS_EACH(session, service)
		if (session->collector || session->operations)
			return false;
	return worker_is_idle(service->disk) && worker_is_idle(service->jobs) &&
	       on_file_is_idle(service->on_file);
}

void service_observe(struct service *service, struct observer *observer)
{
	DL_APPEND(service->observers, observer);
}

void service_forget(struct service *service, struct observer *observer)
{
	DL_DELETE(service->observers, observer);
}
