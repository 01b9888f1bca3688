#include "client/link/file_list.h"

static void apply_limit(struct json_object *reply, uint64_t limit)
{
	struct json_object *files = json_get(reply, "files", json_type_array);
	size_t count = json_length(files);

	json_set_bool(reply, "truncated", count > limit);
	if (count > limit)
		json_object_array_del_idx(files, limit, count - limit);
}

struct error *link_list_files(struct link *link, struct json_object *parameters,
			      struct json_object **ret)
{
	AUTO(json_object_put) struct json_object *owned = parameters;
	struct error *error = link_call(link, "Files", json_object_get(owned), ret);

	if (!error || error->kind != ERROR_INVALID_REQUEST)
		return error;
	error_free(error);

	bool has_limit = json_get(owned, "limit", json_type_int);
	uint64_t limit = json_get_u64(owned, "limit");

	json_object_object_del(owned, "limit");
	json_object_object_del(owned, "binaries");
	TRY(link_call(link, "Files", MOVE(owned), ret));
	if (has_limit)
		apply_limit(*ret, limit);
	return NULL;
}
