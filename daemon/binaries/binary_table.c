#include "daemon/binaries/binary_table.h"

#include "daemon/binaries/jit_source.h"

#include <utlist.h>
#include <xxhash.h>

#define IDLE_BYTES_MAX (8 * MIB)
/* What an idle binary counts for at least, which bounds their number. */
#define IDLE_BYTES_EACH (16 * KIB)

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
	jit_source_free(binary->jit);
	if (binary->generated)
		binary->generated->destroy(binary->generated);
	rule_cache_clear(&binary->rules);
	error_free(binary->refusal.error);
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

void binary_table_clear(struct catalog *catalog)
{
	trim_idle(catalog, 0);
}

struct binary *binary_table_take(struct binary *binary)
{
	if (!binary->references++)
		leave_idle(binary);
	return binary;
}

int binary_table_release(struct binary *binary)
{
	struct catalog *catalog = binary->catalog;

	if (--binary->references)
		return -1;

	int fd = MOVE_FD(binary->fd);

	catalog->descriptors -= fd >= 0;
	strings_clear(&binary->sessions);
	if (!binary->listed || binary->kind != BINARY_FILE) {
		binary_free(binary);
		return fd;
	}
	DL_APPEND(catalog->idle, binary);
	catalog->idle_bytes += idle_bytes(binary);
	trim_idle(catalog, IDLE_BYTES_MAX);
	return fd;
}

static unsigned hash_key(const struct binary_key *key)
{
	return (unsigned)XXH3_64bits(key, sizeof(*key));
}

struct subject binary_key_subject(const struct binary_key *key)
{
	return (struct subject){XXH3_64bits(key, sizeof(*key)) | 1,
				key->kind == BINARY_FILE ? key->words[0] : 0};
}

struct binary *binary_table_find(const struct catalog *catalog, const struct binary_key *key)
{
	struct binary *binary;

	HASH_FIND_BYHASHVALUE(hh, catalog->binaries, key, sizeof(*key), hash_key(key), binary);
	return binary;
}

struct binary *binary_table_make(struct catalog *catalog, const struct binary_key *key,
				 const struct mmap_record *mmap)
{
	struct binary *binary = NEW(struct binary);

	binary->catalog = catalog;
	binary->kind = (enum binary_kind)key->kind;
	binary->key = *key;
	binary->subject = binary_key_subject(key);
	binary->serial = ++catalog->last_serial;
	binary->origin = *mmap;
	binary->origin.path = xstrdup(mmap->path);
	binary->references = 1;
	binary->fd = -1;
	binary->last_pid = mmap->pid;
	return binary;
}

struct binary *binary_table_add(struct catalog *catalog, const struct binary_key *key,
				const struct mmap_record *mmap)
{
	struct binary *binary = binary_table_make(catalog, key, mmap);
	struct binary *old = binary_table_find(catalog, key);

	if (old && old->references)
		unlist(old);
	else if (old)
		free_idle(old);
	binary->listed = true;
	HASH_ADD_BYHASHVALUE(hh, catalog->binaries, key, sizeof(*key), hash_key(key), binary);
	return binary;
}

void binary_table_keep_descriptor(struct binary *binary, int *fd)
{
	if (binary->fd >= 0)
		return;
	binary->fd = MOVE_FD(*fd);
	binary->catalog->descriptors++;
}
