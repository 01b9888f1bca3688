#include "daemon/binaries/mapping_binary.h"

#include "common/base/flat_map.h"
#include "common/binaries/identity.h"
#include "common/binaries/jit.h"
#include "common/tasks/module.h"
#include "daemon/binaries/binary.h"
#include "daemon/binaries/binary_file.h"
#include "daemon/binaries/binary_table.h"
#include "daemon/binaries/jit_source.h"
#include "daemon/binaries/lock.h"
#include "daemon/binaries/process_identity.h"
#include "daemon/binaries/vdso.h"

#include <sys/mman.h>
#include <xxhash.h>

/* A JIT may map code thousands of times a second, and no pid comes round again this fast. */
#define PROCESS_RECHECK_DELAY (100 * NS_PER_MS)

static struct binary *add_identified(struct catalog *catalog, const struct binary_key *key,
				     const struct mmap_record *mmap, struct build_id id)
{
	struct binary *binary = binary_table_add(catalog, key, mmap);

	binary->identified = true;
	binary->id = id;
	return binary;
}

/* For what has no file, and is known by its id alone. */
static struct binary *notice_by_id(struct catalog *catalog, enum binary_kind kind,
				   const struct mmap_record *mmap, struct build_id id)
{
	struct binary_key key = {kind, {XXH3_64bits(&id, sizeof(id)), mmap->start}};
	HOLD(&catalog->lock);
	struct binary *known = binary_table_find(catalog, &key);

	return known ? binary_table_take(known) : add_identified(catalog, &key, mmap, id);
}

static struct binary *put_off(struct catalog *catalog, const struct mmap_record *mmap,
			      uint64_t wall_time)
{
	HOLD(&catalog->lock);
	struct binary *binary =
		binary_table_make(catalog, &(struct binary_key){.kind = BINARY_PENDING}, mmap);

	binary->wall_time = wall_time;
	return binary;
}

static struct binary_key file_key(const struct mmap_record *mmap)
{
	/* Inode numbers repeat across btrfs's subvolumes and overlayfs's layers. */
	return (struct binary_key){BINARY_FILE,
				   {file_system_of_device(mmap->device_major, mmap->device_minor),
				    mmap->inode, XXH3_64bits(mmap->path, strlen(mmap->path))}};
}

/* Under the catalog's lock: the binary with that key, unless it has another generation. */
static struct binary *find_same_inode(struct catalog *catalog, const struct binary_key *key,
				      const struct mmap_record *mmap)
{
	struct binary *known = binary_table_find(catalog, key);
	uint64_t generation = known ? known->origin.inode_generation : 0;

	return !generation || !mmap->inode_generation || generation == mmap->inode_generation
		       ? known
		       : NULL;
}

static bool find_known_status(struct catalog *catalog, const struct binary_key *key,
			      const struct mmap_record *mmap, struct stat *ret)
{
	HOLD(&catalog->lock);
	const struct binary *known = find_same_inode(catalog, key, mmap);

	if (known)
		*ret = known->status;
	return known && known->located;
}

static struct build_id make_up_id(const struct binary_key *key, const struct mmap_record *mmap,
				  uint64_t time)
{
	const struct {
		struct binary_key key;
		uint64_t generation, time;
	} identity = {*key, mmap->inode_generation, time};

	return build_id_from_contents(&identity, sizeof(identity));
}

/* A process that has gone may have run the same file as one whose descriptor is still held. */
static struct binary *notice_unreachable(struct catalog *catalog, const struct binary_key *key,
					 const struct mmap_record *mmap)
{
	AUTO(binary_unref) struct binary *held = NULL;
	AUTO_CLEAR(target_file_clear) struct target_file file = {.fd = -1};
	struct stat status;

	pthread_mutex_lock(&catalog->lock);

	struct binary *known = find_same_inode(catalog, key, mmap);

	if (known && known->fd >= 0)
		held = binary_table_take(known);
	pthread_mutex_unlock(&catalog->lock);
	if (held)
		error_free(binary_open(held, NULL, &file));
	if (file.fd >= 0 && file_status_cached(file.fd, &status) &&
	    file_version(&status) == file_version(&file.status))
		return MOVE(held);
	return notice_by_id(catalog, BINARY_MISSING, mmap, make_up_id(key, mmap, 0));
}

/* The lookup has failed for now. It is made again whenever the file is needed. */
static struct binary *notice_unlocated(struct catalog *catalog, const struct binary_key *key,
				       const struct mapping_lookup *lookup)
{
	const struct mmap_record *mmap = &lookup->mmap;
	uint64_t time = lookup->wall_time ?: clock_now(CLOCK_REALTIME);
	HOLD(&catalog->lock);
	struct binary *binary = find_same_inode(catalog, key, mmap);

	if (binary && !binary->located) {
		binary->last_pid = mmap->pid;
		return binary_table_take(binary);
	}
	binary = add_identified(catalog, key, mmap, make_up_id(key, mmap, time));
	binary->wall_time = time;
	binary->id_source = ID_FROM_STATUS;
	binary->provisional = true;
	return binary;
}

/* Takes the file's descriptor, if it is to be held. */
static struct binary *notice_found(struct catalog *catalog, const struct binary_key *key,
				   const struct mmap_record *mmap, struct target_file *file)
{
	HOLD(&catalog->lock);
	struct binary *binary = binary_table_find(catalog, key);

	if (binary && binary->located && file_is_untouched(&binary->status, &file->status) &&
	    (!binary->provisional || reader_pool_is_stalled(catalog->readers, &binary->subject))) {
		binary_table_take(binary);
		binary->last_pid = mmap->pid;
	} else {
		binary = binary_table_add(catalog, key, mmap);
		binary->located = true;
		binary->status = file->status;
	}
	if (binary_table_has_room_for_descriptor(catalog))
		binary_table_keep_descriptor(binary, &file->fd);
	return binary;
}

static struct binary *notice_file(struct catalog *catalog, const struct mmap_record *mmap,
				  uint64_t wall_time, bool may_wait)
{
	struct binary_key key = file_key(mmap);
	_Atomic int32_t *neighbour = &catalog->neighbours[hash_u64(key.words[0]) % NEIGHBOUR_SLOTS];
	struct mapping_lookup lookup = {*mmap, wall_time, *neighbour};
	AUTO_CLEAR(target_file_clear)
	struct target_file file = TARGET_FILE(catalog->readers, binary_key_subject(&key), NULL);
	struct stat status;
	const struct stat *known = find_known_status(catalog, &key, mmap, &status) ? &status : NULL;

	if (!may_wait && !target_file_find_cached_mapping(&file, &lookup, known))
		return put_off(catalog, mmap, wall_time);

	AUTO(error_free)
	struct error *error = may_wait ? target_file_find_mapping(&file, &lookup, known) : NULL;

	if (error && error->number == ENOENT)
		return notice_unreachable(catalog, &key, mmap);
	if (error)
		return notice_unlocated(catalog, &key, &lookup);
	/* The oldest process of a container is the likeliest to outlive the others. */
	if (file.is_mapped && lookup.neighbour != mmap->pid && !process_exists(lookup.neighbour))
		*neighbour = mmap->pid;
	return notice_found(catalog, &key, mmap, &file);
}

static struct binary *notice_vdso(struct catalog *catalog, const struct mmap_record *mmap)
{
	struct binary_key key = {BINARY_VDSO, {vdso_is_compat(mmap)}};
	HOLD(&catalog->lock);
	struct binary *binary = binary_table_find(catalog, &key);

	if (binary && !binary->provisional)
		return binary_table_take(binary);

	AUTO_CLOSE int fd = vdso_copy(mmap);

	if (fd < 0)
		return NULL;
	binary = binary_table_add(catalog, &key, mmap);
	binary->located = fstat(fd, &binary->status) == 0;
	binary_table_keep_descriptor(binary, &fd);
	return binary;
}

static struct binary *recently_noticed(struct catalog *catalog, const struct binary_key *key,
				       uint64_t now)
{
	HOLD(&catalog->lock);
	struct binary *binary = binary_table_find(catalog, key);

	return binary && now - binary->noticed < PROCESS_RECHECK_DELAY ? binary_table_take(binary)
								       : NULL;
}

static struct binary *notice_jit(struct catalog *catalog, enum binary_kind kind,
				 const struct mmap_record *mmap, uint64_t wall_time)
{
	struct binary_key key = {kind,
				 {(uint64_t)mmap->pid, kind == BINARY_JIT_DUMP ? mmap->inode : 0}};
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	struct binary *binary = recently_noticed(catalog, &key, now);

	if (binary)
		return binary;

	AUTO(jit_source_free)
	struct jit_source *source = jit_source_new(&(struct jit_source_config){
		.readers = catalog->readers,
		.is_dump = kind == BINARY_JIT_DUMP,
		.mmap = mmap,
		.wall_time = wall_time,
		.descriptors = binary_table_has_room_for_descriptor(catalog) ? &catalog->descriptors
									     : NULL,
	});
	HOLD(&catalog->lock);

	binary = binary_table_find(catalog, &key);
	if (binary && jit_source_continues(binary->jit, source)) {
		binary_table_take(binary);
	} else {
		binary = add_identified(catalog, &key, mmap, jit_source_id(source));
		binary->subject = jit_source_subject(source);
		binary->jit = MOVE(source);
	}
	binary->noticed = now;
	return binary;
}

struct binary *jit_map_binary(struct catalog *catalog, int32_t pid, uint64_t wall_time)
{
	AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", pid);

	return notice_jit(catalog, BINARY_JIT_MAP, &(struct mmap_record){.pid = pid, .path = path},
			  wall_time);
}

struct binary *mapping_binary(struct catalog *catalog, const struct mmap_record *mmap,
			      uint64_t wall_time, bool may_wait)
{
	enum module_kind kind = module_kind_of(mmap);

	switch (kind) {
	case MODULE_FILE:
		if (!jit_path_is_dump(mmap->path))
			return notice_file(catalog, mmap, wall_time, may_wait);
		return may_wait ? notice_jit(catalog, BINARY_JIT_DUMP, mmap, wall_time)
				: put_off(catalog, mmap, wall_time);
	case MODULE_ANONYMOUS:
		if (!(mmap->protection & PROT_EXEC))
			return NULL;
		return may_wait ? jit_map_binary(catalog, mmap->pid, wall_time)
				: put_off(catalog, mmap, wall_time);
	case MODULE_VDSO:
		return notice_vdso(catalog, mmap);
	case MODULE_KERNEL:
	case MODULE_KERNEL_MODULE:
		if (!mmap->build_id.size)
			return NULL;
		return notice_by_id(catalog,
				    kind == MODULE_KERNEL ? BINARY_KERNEL : BINARY_KERNEL_MODULE,
				    mmap, mmap->build_id);
	default:
		return NULL;
	}
}
