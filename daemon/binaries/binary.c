#include "daemon/binaries/binary.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/binaries/identity.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/lock.h"
#include "daemon/binaries/target_files.h"

#include <fcntl.h>

#define RETRY_DELAY NS_PER_S

static const struct unwind_rule unknown_rule = {.kind = RULE_UNKNOWN};
static const struct unwind_rule jit_rule = {.kind = RULE_FRAME_POINTER};

int binary_open(struct binary *binary)
{
	struct mmap_record mapping = binary->origin;
	struct stat status;

	pthread_mutex_lock(&binary->catalog->lock);

	AUTO_CLOSE int fd = binary->fd < 0 ? -1 : fcntl(binary->fd, F_DUPFD_CLOEXEC, 0);
	int32_t last_pid = binary->last_pid;

	pthread_mutex_unlock(&binary->catalog->lock);
	if (fd < 0 && binary->kind == BINARY_FILE)
		fd = mapped_file_open(&mapping, 0, last_pid).fd;
	if (fd < 0 || fstat(fd, &status) < 0 || !file_has_same_contents(&status, &binary->status))
		return -1;
	return MOVE_FD(fd);
}

bool binary_is_jit(const struct binary *binary)
{
	return binary->jit;
}

bool binary_is_unreadable(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return binary->unreadable || binary->kind == BINARY_MISSING;
}

static void complain(const struct binary *binary, struct error *error)
{
	AUTO_FREE char *path = text_printable(binary->origin.path);

	log_and_free(error->number == INSPECTOR_CHOKED ? LOG_WARNING : LOG_DEBUG, NULL,
		     error_context(error, "Can't read %s", path));
}

static bool has_other_symbols(const struct file_identity *identity, const struct build_id *id,
			      uint64_t symbols_digest)
{
	return symbols_digest && symbols_digest != identity->symbols_digest &&
	       build_id_equal(id, &identity->id);
}

/* Linkers leave names out of a build id, so programs that differ only in those can share one. */
static bool is_id_taken(struct catalog *catalog, const struct file_identity *identity)
{
	if (identity->hashed || !identity->symbols_digest)
		return false;

	AUTO_CLOSE int fd = store_open_item(catalog->store, &identity->id, STORE_ELF);
	struct file_identity stored = {0};

	if (fd >= 0)
		error_free(inspector_identify(catalog->inspector, fd, false, &stored));
	if (has_other_symbols(identity, &stored.id, stored.symbols_digest))
		return true;

	HOLD(&catalog->lock);

	for (const struct binary *other = catalog->binaries; other; other = other->hh.next)
		if (has_other_symbols(identity, &other->id, other->symbols_digest))
			return true;
	return false;
}

static struct error *read_identity(struct binary *binary, struct file_identity *ret)
{
	struct catalog *catalog = binary->catalog;
	AUTO_CLOSE int fd = binary_open(binary);
	struct stat status;

	if (fd < 0)
		return error_new(ERROR_FAILED, "It has gone, or has been rewritten.");
	TRY(inspector_identify(catalog->inspector, fd, false, ret));
	if (is_id_taken(catalog, ret))
		TRY(inspector_identify(catalog->inspector, fd, true, ret));
	if (fstat(fd, &status) < 0 || !file_has_same_contents(&status, &binary->status))
		return error_new(ERROR_FAILED, "It has been rewritten.");
	return NULL;
}

static bool is_identified(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return binary->identified;
}

struct build_id binary_identify(struct binary *binary)
{
	if (is_identified(binary))
		return binary->id;

	struct file_identity identity = {0};
	struct error *error = read_identity(binary, &identity);
	bool failed = error, choked = error && error->number == INSPECTOR_CHOKED;

	if (failed) {
		identity = (struct file_identity){
			.id = build_id_from_contents(&binary->status, sizeof(binary->status))};
		complain(binary, error);
	}

	HOLD(&binary->catalog->lock);

	if (!binary->identified) {
		binary->identified = true;
		binary->id = identity.id;
		binary->hashed = identity.hashed;
		binary->symbols_digest = identity.symbols_digest;
		binary->nameless = binary->unreadable = failed;
		binary->misnamed = failed && !choked;
	}
	return binary->id;
}

const struct unwind_rule *binary_find_rule(struct binary *binary, uint64_t key, bool *ret_fetch)
{
	HOLD(&binary->catalog->lock);
	const struct unwind_rule *rule = rule_cache_find(&binary->rules, key);

	if (rule)
		return rule;
	if (binary->kind == BINARY_JIT_MAP)
		return &jit_rule;
	if (binary->unreadable || (binary->kind != BINARY_FILE && binary->kind != BINARY_VDSO))
		return &unknown_rule;
	/* Some JITs keep their code in a file, to map it twice. */
	if (binary->identified && !binary->id.size)
		return &jit_rule;
	*ret_fetch = !binary->retry_after || clock_now(CLOCK_MONOTONIC) >= binary->retry_after;
	return NULL;
}

static struct error *ask_for_rules(struct binary *binary, const uint64_t *keys, size_t count,
				   struct buffer *answer)
{
	struct build_id id = binary_identify(binary);
	AUTO_CLOSE int fd = binary_open(binary);

	if (fd < 0)
		fd = store_open_item(binary->catalog->store, &id, binary_elf_item(binary));
	if (fd < 0)
		return error_new(ERROR_FAILED, "It has gone, or has been rewritten.");

	struct message question = {
		.inspection = INSPECT_RULES,
		.serial = binary->serial,
		.fds = {fd},
		.fd_count = 1,
		.body = {.data = (char *)keys, .size = count * sizeof(*keys)},
	};

	TRY(inspector_ask(binary->catalog->inspector, &question, answer));
	return answer->size == count * sizeof(struct rule_span) ? NULL : inspector_nonsense();
}

void binary_fetch_rules(struct binary *binary, const uint64_t *keys, size_t count)
{
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	struct error *error = ask_for_rules(binary, keys, count, &answer);
	const struct rule_span *spans = (const struct rule_span *)answer.data;
	bool failed = error, choked = error && error->number == INSPECTOR_CHOKED;

	if (failed)
		complain(binary, error);

	HOLD(&binary->catalog->lock);

	binary->unreadable |= choked;
	binary->retry_after = failed ? clock_now(CLOCK_MONOTONIC) + RETRY_DELAY : 0;
	for (size_t i = 0; !failed && i < count; i++)
		rule_cache_add(&binary->rules, keys[i], &spans[i]);
}
