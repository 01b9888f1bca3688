#include "client/profile/cgroup_owner.h"

#include "common/base/text.h"

#include <stdio.h>

static const char *const unit_types[] = {".service", ".scope", ".socket", ".mount", ".swap"};

/*
 * What stands before a container's id. Under systemd, ".scope" follows it. The "conmon" cgroups of
 * CRI-O and Podman hold a monitor and not the container, so they are not listed.
 */
static const char *const container_prefixes[] = {
	"", /* Docker and containerd without systemd, below /docker, /kubepods and the like */
	"docker-", "cri-containerd-", "nerdctl-", "crio-", "libpod-", "libpod-payload-",
};

static bool is_unit(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(unit_types); i++)
		if (text_ends_with(name, unit_types[i]) && !text_equal(name, unit_types[i]))
			return true;
	return false;
}

static const char *container_id(const char *name)
{
	/* containerd writes SLICE:RUNTIME:ID when it and the kubelet disagree about systemd. */
	const char *colon = strrchr(name, ':');

	for (size_t i = 0; i < ARRAY_SIZE(container_prefixes); i++) {
		const char *id = text_after(colon ? colon + 1 : name, container_prefixes[i]);

		if (id && strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH &&
		    (!id[CONTAINER_ID_LENGTH] || text_equal(id + CONTAINER_ID_LENGTH, ".scope")))
			return id;
	}
	return NULL;
}

struct cgroup_owner cgroup_owner_of(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	struct cgroup_owner owner = {0};

	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		const char *id = container_id(name);

		/* systemd puts '_' before a name that could be taken for a controller's file. */
		if (!*owner.unit && is_unit(name))
			(void)snprintf(owner.unit, sizeof(owner.unit), "%s", name + (*name == '_'));
		if (id)
			memcpy(owner.container, id, CONTAINER_ID_LENGTH);
	}
	return owner;
}
