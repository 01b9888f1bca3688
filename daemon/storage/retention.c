#include "daemon/storage/retention.h"

#include "common/base/hash.h"

struct binary_need {
	struct build_id id;
	size_t files;
	UT_hash_handle hh;
};

uint64_t retention_due(const struct archive *archive, const struct session_options *options,
		       uint64_t delivered)
{
	uint64_t due;

	if (archive->files.count < 2 || archive->files.items[0]->sequence > delivered)
		return RETENTION_NEVER;
	if (options->keep_files && archive->files.count > options->keep_files)
		return 0;
	if (options->keep_size && archive->bytes > options->keep_size)
		return 0;
	if (!options->keep_for ||
	    __builtin_add_overflow(archive->files.items[0]->end, options->keep_for, &due))
		return RETENTION_NEVER;
	return due;
}

void build_ids_add_file(struct build_ids *out, const struct file_info *file)
{
	VECTOR_EACH(text, &file->binaries) {
		struct build_id id = {0};

		if (build_id_parse(*text, &id))
			VECTOR_PUSH(out, id);
	}
}

static struct binary_need *find_need(const struct binary_needs *binaries, const struct build_id *id)
{
	struct binary_need *need;

	HASH_FIND(hh, binaries->table, id, sizeof(*id), need);
	return need;
}

void binary_needs_add(struct binary_needs *binaries, const struct file_info *file)
{
	struct build_ids ids = {0};

	build_ids_add_file(&ids, file);
	VECTOR_EACH(id, &ids) {
		struct binary_need *need = find_need(binaries, id);

		if (!need) {
			need = NEW(struct binary_need);
			need->id = *id;
			HASH_ADD(hh, binaries->table, id, sizeof(need->id), need);
		}
		need->files++;
	}
	VECTOR_CLEAR(&ids);
}

bool binary_needs_drop(struct binary_needs *binaries, const struct file_info *file)
{
	struct build_ids ids = {0};
	bool freed = false;

	build_ids_add_file(&ids, file);
	VECTOR_EACH(id, &ids) {
		struct binary_need *need = find_need(binaries, id);

		if (need && --need->files == 0) {
			HASH_DEL(binaries->table, need);
			free(need);
			freed = true;
		}
	}
	VECTOR_CLEAR(&ids);
	return freed;
}

void binary_needs_list(const struct binary_needs *binaries, struct build_ids *out)
{
	for (const struct binary_need *need = binaries->table; need; need = need->hh.next)
		VECTOR_PUSH(out, need->id);
}

void binary_needs_clear(struct binary_needs *binaries)
{
	HASH_DESTROY(binaries->table, free);
}
