#include "common/binaries/store_claim.h"

#include "common/base/file.h"
#include "common/binaries/beneath.h"
#include "common/binaries/store_layout.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORD_SIZE 17 /* sixteen digits and a blank */
#define WORD_COUNT (sizeof(struct store_claim) / sizeof(uint64_t))

bool store_claim_read(const struct store *store, const struct build_id *id, struct store_claim *ret)
{
	AUTO_CLOSE int fd = beneath_open(store->fd, store_claim_path(id).text, O_RDONLY);
	char text[WORD_COUNT * WORD_SIZE + 1] = "", *rest = text;
	uint64_t words[WORD_COUNT];

	if (fd < 0 || read(fd, text, sizeof(text) - 1) != sizeof(text) - 1)
		return false;
	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = strtoull(rest, &rest, 16);
	memcpy(ret, words, sizeof(words));
	return rest == text + sizeof(text) - 2;
}

/* Returns an errno. */
static int publish(struct store *store, const struct build_id *id, const struct store_claim *claim,
		   bool replace)
{
	AUTO_FREE char *draft = xasprintf(STORE_DRAFTS "/claim-%d", gettid());
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};
	struct store_path path = store_claim_path(id);
	uint64_t words[WORD_COUNT];

	memcpy(words, claim, sizeof(words));
	for (size_t i = 0; i < WORD_COUNT; i++)
		buffer_printf(&text, "%016" PRIx64 "%c", words[i], i + 1 < WORD_COUNT ? ' ' : '\n');
	mkdirat(store->fd, STORE_DRAFTS, 0750);
	mkdirat(store->fd, STORE_CLAIMS, 0750);

	AUTO_CLOSE int fd = openat(store->fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	bool done = fd >= 0 && file_write_all(fd, text.data, text.size) &&
		    (replace ? renameat(store->fd, draft, store->fd, path.text)
			     : linkat(store->fd, draft, store->fd, path.text, 0)) == 0;
	int number = done ? 0 : errno;

	unlinkat(store->fd, draft, 0);
	return number;
}

bool store_claim_add(struct store *store, const struct build_id *id,
		     const struct store_claim *claim)
{
	return publish(store, id, claim, false) != EEXIST;
}

void store_claim_replace(struct store *store, const struct build_id *id,
			 const struct store_claim *claim)
{
	publish(store, id, claim, true);
}
