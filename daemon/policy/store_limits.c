#include "daemon/policy/store_limits.h"

#include "daemon/binaries/catalog.h"
#include "daemon/policy/data_size.h"

#define DEFAULT_STORE_SIZE (4 * GIB)
#define HEADROOM_PARTS 8 /* of max-size */

static uint64_t store_size_limit(const struct daemon_settings *settings)
{
	if (settings->store_size != SIZE_AUTOMATIC)
		return settings->store_size ?: UINT64_MAX;
	return settings->max_size ? settings->max_size / 2 : DEFAULT_STORE_SIZE;
}

uint64_t store_limits_headroom(const struct session_table *sessions)
{
	const struct daemon_settings *settings = &sessions->config->daemon;
	uint64_t limit = store_size_limit(settings);

	return MIN(limit - MIN(limit, catalog_store_size(sessions->catalog)),
		   settings->max_size / HEADROOM_PARTS);
}

static void set_limits(struct policy *policy)
{
	const struct session_table *sessions = policy->sessions;
	const struct daemon_settings *settings = &sessions->config->daemon;
	struct store_limits limits = {store_size_limit(settings), UINT64_MAX, settings->min_free};

	if (settings->max_size) {
		uint64_t recordings = recordings_size(sessions);

		limits.share = settings->max_size - MIN(settings->max_size, recordings);
	}
	catalog_set_limits(sessions->catalog, &limits);
}

static void hear(struct policy *policy, const struct session_event *event)
{
	switch (event->kind) {
	case SESSION_STATE_CHANGED:
	case SESSION_FILE_ADDED:
	case SESSIONS_RESTORED:
	case SESSIONS_RECONFIGURED:
	case SESSIONS_DISK_CHECKED:
		if (policy->sessions->restored)
			set_limits(policy);
		break;
	default:
		break;
	}
}

const struct policy_type store_limits_policy = {
	.name = "store limits",
	.size = sizeof(struct policy),
	.open = set_limits,
	.hear = hear,
};
