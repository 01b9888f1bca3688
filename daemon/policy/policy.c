#include "daemon/policy/policy.h"

#include "common/base/hash.h"

struct session_entry {
	const struct session *session;
	UT_hash_handle hh;
	max_align_t state[];
};

static struct session_entry *find_entry(const struct policy *policy, const struct session *session)
{
	struct session_entry *entry;

	HASH_FIND_PTR(policy->entries, &session, entry);
	return entry;
}

void *policy_session_state(struct policy *policy, const struct session *session)
{
	struct session_entry *entry = find_entry(policy, session);

	if (!entry) {
		entry = xcalloc(1, sizeof(*entry) + policy->type->session_state_size);
		entry->session = session;
		HASH_ADD_PTR(policy->entries, session, entry);
	}
	return entry->state;
}

static void forget_session(struct policy *policy, const struct session *session)
{
	AUTO_FREE struct session_entry *entry = find_entry(policy, session);

	if (!entry)
		return;
	HASH_DEL(policy->entries, entry);
	if (policy->type->clear_session_state)
		policy->type->clear_session_state(entry->state);
}

static void hear(struct observer *observer, const struct session_event *event)
{
	struct policy *policy = (struct policy *)observer;

	policy->type->hear(policy, event);
	if (event->kind == SESSION_REMOVED || event->kind == SESSION_DESTROYED)
		forget_session(policy, event->session);
}

void policies_add(struct policies *policies, const struct policy_type *type,
		  struct session_table *sessions)
{
	struct policy *policy = xcalloc(1, type->size);

	*policy = (struct policy){
		.observer.hear = hear, .type = type, .sessions = sessions, .all = policies};
	VECTOR_PUSH(policies, policy);
	sessions_add_observer(sessions, &policy->observer);
	if (type->open)
		type->open(policy);
}

void policies_clear(struct policies *policies)
{
	VECTOR_EACH(item, policies) {
		struct policy *policy = *item;

		sessions_remove_observer(policy->sessions, &policy->observer);
		SESSIONS_EACH(session, policy->sessions)
			forget_session(policy, session);
		if (policy->type->close)
			policy->type->close(policy);
		free(policy);
	}
	VECTOR_CLEAR(policies);
}

bool policies_are_busy(const struct policies *policies)
{
	VECTOR_EACH(policy, policies)
		if ((*policy)->type->is_busy && (*policy)->type->is_busy(*policy))
			return true;
	return false;
}

struct policy *policies_find(const struct policies *policies, const struct policy_type *type)
{
	VECTOR_EACH(policy, policies)
		if ((*policy)->type == type)
			return *policy;
	return NULL;
}

const char *policies_awaiting(const struct policies *policies, const struct session *session,
			      uint64_t sequence)
{
	VECTOR_EACH(policy, policies) {
		const struct policy_type *type = (*policy)->type;

		if (type->awaits_file && type->awaits_file(*policy, session, sequence))
			return type->name;
	}
	return NULL;
}
