#include "common/binaries/store_layout.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/binaries/beneath.h"

#include <errno.h>
#include <unistd.h>

struct store_path store_link_path(const struct build_id *id)
{
	struct build_id_text hex = build_id_format(id);
	struct store_path path;

	snprintf(path.text, sizeof(path.text), STORE_LINKS "/%.2s/%s", hex.text,
		 id->size ? hex.text + 2 : "");
	return path;
}

struct store_path store_claim_path(const struct build_id *id)
{
	struct store_path path;

	snprintf(path.text, sizeof(path.text), STORE_CLAIMS "/%s", build_id_format(id).text);
	return path;
}

struct store_path store_home_path(const struct build_id *id, enum store_item item)
{
	struct store_path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", store_item_home(item),
		 build_id_format(id).text);
	return path;
}

bool store_kernel_view_path(const struct store *store, const struct build_id *id,
			    struct store_path *ret)
{
	AUTO_CLOSE int entry = store_find_entry(store, id);
	AUTO_CLOSE int fd =
		entry < 0 ? -1 : beneath_open(entry, store_item_name(STORE_KERNEL_ID), O_RDONLY);
	char text[sizeof(struct build_id_text) + 1] = {0};
	struct build_id kernel_id;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 ||
	    !build_id_parse(text_trim(text), &kernel_id))
		return false;
	snprintf(ret->text, sizeof(ret->text), STORE_KERNEL_TEXTS "/%s/%s",
		 build_id_format(&kernel_id).text, build_id_format(id).text);
	return true;
}

const char *store_read_link(const struct store *store, const struct build_id *id,
			    char buffer[PATH_MAX])
{
	AUTO_CLOSE int fd = beneath_find(store->fd, store_link_path(id).text);
	ssize_t length = fd < 0 ? -1 : readlinkat(fd, "", buffer, PATH_MAX - 1);

	if (length < 0)
		return NULL;
	buffer[length] = '\0';
	errno = ELOOP;
	return text_after(buffer, STORE_LINK_PREFIX);
}

int store_find_entry(const struct store *store, const struct build_id *id)
{
	char buffer[PATH_MAX];
	const char *path = store_read_link(store, id, buffer);

	return path ? beneath_find(store->fd, path) : -1;
}
