#include "daemon/binaries/catalog.h"

#include "common/base/flat_map.h"
#include "common/base/units.h"
#include "common/binaries/identity.h"
#include "common/binaries/jit.h"
#include "common/tasks/module.h"
#include "daemon/binaries/binary.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/jit_source.h"
#include "daemon/binaries/store_writer.h"
#include "daemon/binaries/lock.h"
#include "daemon/binaries/target_files.h"
#include "daemon/binaries/vdso.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <utlist.h>
#include <xxhash.h>

#define DESCRIPTORS_MAX 4096
#define LOOKUPS_AT_ONCE 4
#define IDLE_BYTES_MAX (8 * MIB)
/* What an idle binary counts for at least, which bounds their number. */
#define IDLE_BYTES_EACH (16 * KIB)
/* A JIT may map code thousands of times a second, and no pid comes round again this fast. */
#define PROCESS_RECHECK_DELAY (100 * NS_PER_MS)

struct error *catalog_open(const struct catalog_config *config, struct catalog **ret)
{
	AUTO(catalog_close) struct catalog *catalog = NEW(struct catalog);
	struct rlimit files = {0};

	pthread_mutex_init(&catalog->lock, NULL);
	sem_init(&catalog->lookups, 0, LOOKUPS_AT_ONCE);
	getrlimit(RLIMIT_NOFILE, &files);
	catalog->descriptors_max = MIN(files.rlim_cur / 4, DESCRIPTORS_MAX);
	catalog->inspector = inspector_new();
	TRY(store_open(config->store_path, true, &catalog->store));
	TRY(store_writer_new(catalog->store, config->shared, &catalog->store_writer));
	*ret = MOVE(catalog);
	return NULL;
}

static void unlist(struct binary *binary)
{
	if (binary->listed)
		HASH_DEL(binary->catalog->binaries, binary);
	binary->listed = false;
}

static size_t idle_bytes(const struct binary *binary)
{
	return MAX(rule_cache_bytes(&binary->rules), IDLE_BYTES_EACH);
}

static void leave_idle(struct binary *binary)
{
	DL_DELETE(binary->catalog->idle, binary);
	binary->catalog->idle_bytes -= idle_bytes(binary);
}

static void binary_free(struct binary *binary)
{
	unlist(binary);
	if (binary->jit)
		binary->catalog->descriptors -= jit_source_descriptors(binary->jit);
	jit_source_free(binary->jit);
	rule_cache_clear(&binary->rules);
	free((char *)binary->origin.path);
	free(binary);
}

static void free_idle(struct binary *binary)
{
	leave_idle(binary);
	binary_free(binary);
}

static void trim_idle(struct catalog *catalog, size_t bytes_max)
{
	for (struct binary *oldest = catalog->idle, *next;
	     oldest && catalog->idle_bytes > bytes_max; oldest = next) {
		next = oldest->next;
		free_idle(oldest);
	}
}

void catalog_close(struct catalog *catalog)
{
	if (!catalog)
		return;
	store_writer_free(catalog->store_writer);
	trim_idle(catalog, 0);
	inspector_free(catalog->inspector);
	store_close(catalog->store);
	sem_destroy(&catalog->lookups);
	pthread_mutex_destroy(&catalog->lock);
	free(catalog);
}

const struct store *catalog_store(const struct catalog *catalog)
{
	return catalog->store;
}

static struct binary *take_reference(struct binary *binary)
{
	if (!binary->references++)
		leave_idle(binary);
	return binary;
}

struct binary *binary_ref(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return take_reference(binary);
}

void binary_unref(struct binary *binary)
{
	if (!binary)
		return;

	/* Closing a deleted file frees its blocks, so that comes after the lock is released. */
	AUTO_CLOSE int fd = -1;
	struct catalog *catalog = binary->catalog;
	HOLD(&catalog->lock);

	if (--binary->references)
		return;
	fd = MOVE_FD(binary->fd);
	catalog->descriptors -= fd >= 0;
	if (!binary->listed || binary->kind != BINARY_FILE) {
		binary_free(binary);
		return;
	}
	DL_APPEND(catalog->idle, binary);
	catalog->idle_bytes += idle_bytes(binary);
	trim_idle(catalog, IDLE_BYTES_MAX);
}

static unsigned hash_key(const struct binary_key *key)
{
	return (unsigned)XXH3_64bits(key, sizeof(*key));
}

static struct binary *find(const struct catalog *catalog, const struct binary_key *key)
{
	struct binary *binary;

	HASH_FIND_BYHASHVALUE(hh, catalog->binaries, key, sizeof(*key), hash_key(key), binary);
	return binary;
}

/* It takes the place of any other with that key. */
static struct binary *add(struct catalog *catalog, const struct binary_key *key,
			  const struct mmap_record *mmap)
{
	struct binary *binary = NEW(struct binary), *old = find(catalog, key);

	if (old && old->references)
		unlist(old);
	else if (old)
		free_idle(old);
	binary->catalog = catalog;
	binary->kind = (enum binary_kind)key->kind;
	binary->key = *key;
	binary->serial = ++catalog->last_serial;
	binary->origin = *mmap;
	binary->origin.path = xstrdup(mmap->path);
	binary->references = 1;
	binary->listed = true;
	binary->fd = -1;
	binary->last_pid = mmap->pid;
	HASH_ADD_BYHASHVALUE(hh, catalog->binaries, key, sizeof(*key), hash_key(key), binary);
	return binary;
}

static struct binary *add_identified(struct catalog *catalog, const struct binary_key *key,
				     const struct mmap_record *mmap, struct build_id id)
{
	struct binary *binary = add(catalog, key, mmap);

	binary->identified = true;
	binary->id = id;
	return binary;
}

static bool has_room_for_descriptor(const struct catalog *catalog)
{
	return catalog->descriptors < catalog->descriptors_max;
}

static void keep_descriptor(struct binary *binary, int *fd)
{
	if (binary->fd >= 0)
		return;
	binary->fd = MOVE_FD(*fd);
	binary->catalog->descriptors++;
}

/* For what has no file, and is known by its id alone. */
static struct binary *notice_by_id(struct catalog *catalog, enum binary_kind kind,
				   const struct mmap_record *mmap, struct build_id id)
{
	struct binary_key key = {kind, {XXH3_64bits(&id, sizeof(id)), mmap->start}};
	HOLD(&catalog->lock);
	struct binary *known = find(catalog, &key);

	return known ? take_reference(known) : add_identified(catalog, &key, mmap, id);
}

static struct binary_key file_key(enum binary_kind kind, const struct mmap_record *mmap)
{
	/* Inode numbers repeat across btrfs's subvolumes and overlayfs's layers. */
	return (struct binary_key){kind,
				   {(uint64_t)mmap->device_major << 32 | mmap->device_minor,
				    mmap->inode, XXH3_64bits(mmap->path, strlen(mmap->path))}};
}

static struct mapped_file open_mapped_file(struct catalog *catalog, const struct mmap_record *mmap,
					   const struct binary_key *key, uint64_t wall_time)
{
	_Atomic int32_t *neighbour =
		&catalog->neighbours[hash_u64(key->words[0]) % NEIGHBOUR_SLOTS];
	int32_t known = *neighbour;
	struct mapped_file file = mapped_file_open(mmap, wall_time, known);

	/* The oldest process of a container is the likeliest to outlive the others. */
	if (file.fd >= 0 && file.is_mapped && known != mmap->pid && !target_exists(known))
		*neighbour = mmap->pid;
	return file;
}

/* A process that has gone may have run the same file as one whose descriptor is still held. */
static struct binary *notice_unreachable(struct catalog *catalog, const struct binary_key *key,
					 const struct mmap_record *mmap)
{
	AUTO(binary_unref) struct binary *held = NULL;
	struct {
		struct binary_key key;
		uint64_t generation;
	} identity = {*key, mmap->inode_generation};

	pthread_mutex_lock(&catalog->lock);

	struct binary *known = find(catalog, key);

	if (known && known->fd >= 0 &&
	    (!known->origin.inode_generation || !mmap->inode_generation ||
	     known->origin.inode_generation == mmap->inode_generation))
		held = take_reference(known);
	pthread_mutex_unlock(&catalog->lock);

	AUTO_CLOSE int fd = held ? binary_open(held) : -1;

	if (fd >= 0)
		return MOVE(held);
	return notice_by_id(catalog, BINARY_MISSING, mmap,
			    build_id_from_contents(&identity, sizeof(identity)));
}

static struct binary *notice_file(struct catalog *catalog, const struct mmap_record *mmap,
				  uint64_t wall_time)
{
	struct binary_key key = file_key(BINARY_FILE, mmap);
	struct mapped_file file = open_mapped_file(catalog, mmap, &key, wall_time);
	AUTO_CLOSE int fd = file.fd;

	if (fd < 0)
		return notice_unreachable(catalog, &key, mmap);

	HOLD(&catalog->lock);
	struct binary *binary = find(catalog, &key);

	if (binary && file_is_untouched(&binary->status, &file.status) && !binary->misnamed) {
		take_reference(binary);
		binary->last_pid = mmap->pid;
	} else {
		binary = add(catalog, &key, mmap);
		binary->status = file.status;
	}
	if (has_room_for_descriptor(catalog))
		keep_descriptor(binary, &fd);
	return binary;
}

static struct binary *notice_vdso(struct catalog *catalog, const struct mmap_record *mmap)
{
	struct binary_key key = {BINARY_VDSO, {vdso_is_compat(mmap)}};
	HOLD(&catalog->lock);
	struct binary *binary = find(catalog, &key);

	if (binary && !binary->misnamed)
		return take_reference(binary);

	AUTO_CLOSE int fd = vdso_copy(mmap);

	if (fd < 0)
		return NULL;
	binary = add(catalog, &key, mmap);
	fstat(fd, &binary->status);
	keep_descriptor(binary, &fd);
	return binary;
}

static struct binary *recently_noticed(struct catalog *catalog, const struct binary_key *key,
				       uint64_t now)
{
	HOLD(&catalog->lock);
	struct binary *binary = find(catalog, key);

	return binary && now - binary->noticed < PROCESS_RECHECK_DELAY ? take_reference(binary)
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
	struct jit_source *source = jit_source_new(kind == BINARY_JIT_DUMP, mmap, wall_time,
						   has_room_for_descriptor(catalog));
	HOLD(&catalog->lock);

	binary = find(catalog, &key);
	if (binary && jit_source_continues(binary->jit, source)) {
		take_reference(binary);
	} else {
		binary = add_identified(catalog, &key, mmap, jit_source_id(source));
		binary->jit = MOVE(source);
		catalog->descriptors += jit_source_descriptors(binary->jit);
	}
	binary->noticed = now;
	return binary;
}

struct binary *catalog_notice_jit_map(struct catalog *catalog, int32_t pid, uint64_t wall_time)
{
	AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", pid);

	return notice_jit(catalog, BINARY_JIT_MAP, &(struct mmap_record){.pid = pid, .path = path},
			  wall_time);
}

struct binary *catalog_notice_mapping(struct catalog *catalog, const struct mmap_record *mmap,
				      uint64_t wall_time)
{
	enum module_kind kind = module_kind_of(mmap);

	switch (kind) {
	case MODULE_FILE:
		return jit_path_is_dump(mmap->path)
			       ? notice_jit(catalog, BINARY_JIT_DUMP, mmap, wall_time)
			       : notice_file(catalog, mmap, wall_time);
	case MODULE_ANONYMOUS:
		return mmap->protection & PROT_EXEC
			       ? catalog_notice_jit_map(catalog, mmap->pid, wall_time)
			       : NULL;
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
