#include "client/symbols/download.h"

#include "client/terminal/progress.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

/* For a server that sends nothing. $DEBUGINFOD_TIMEOUT, in seconds, replaces it. */
#define SILENCE_LIMIT (20 * NS_PER_S)

/* Loaded on first use: with curl and TLS it brings thirty libraries, which would slow each start.
 */
struct download_client {
	debuginfod_client *handle;
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_executable) *find_executable, *find_debuginfo;
	__typeof__(debuginfod_find_source) *find_source;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
	__typeof__(debuginfod_get_url) *get_url;
	__typeof__(debuginfod_set_user_data) *set_user_data;
};

struct transfer {
	const struct download_client *client;
	struct progress *progress;
	uint64_t silence_limit, last_advance;
	long received;
	bool timed_out;
};

static uint64_t silence_limit(void)
{
	const char *text = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
	uint64_t seconds;

	if (!text || !text_to_u64(text, &seconds))
		return SILENCE_LIMIT;
	return seconds && seconds < UINT32_MAX ? seconds * NS_PER_S : UINT64_MAX;
}

/* Returns non-zero to give up. */
static int watch_transfer(debuginfod_client *client, long received, long total)
{
	__typeof__(debuginfod_get_user_data) *get_user_data =
		dlsym(RTLD_DEFAULT, "debuginfod_get_user_data");
	struct transfer *transfer = get_user_data(client);
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	(void)total;
	/* With no URL yet, the library is tidying its cache, and counts files. */
	if (transfer->client->get_url(client) && received > transfer->received) {
		progress_advance(transfer->progress, (uint64_t)(received - transfer->received));
		transfer->received = received;
		transfer->last_advance = now;
	} else {
		progress_advance(transfer->progress, 0);
	}
	transfer->timed_out = now - transfer->last_advance > transfer->silence_limit;
	return transfer->timed_out;
}

static int request(const struct download_client *client, enum download_kind kind,
		   const struct build_id *id, const char *name, char **path)
{
	if (kind == DOWNLOAD_EXECUTABLE)
		return client->find_executable(client->handle, id->bytes, id->size, path);
	if (kind == DOWNLOAD_DEBUG_INFO)
		return client->find_debuginfo(client->handle, id->bytes, id->size, path);
	return client->find_source(client->handle, id->bytes, id->size, name, path);
}

#define LOAD(name) (client.name = dlsym(library, "debuginfod_" #name))

static bool start_client(struct downloader *downloader)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	struct download_client client;
	void *library;

	if (downloader->client || !urls || !*urls)
		return downloader->client;
	library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_GLOBAL);
	if (library && LOAD(begin) && LOAD(end) && LOAD(find_executable) && LOAD(find_debuginfo) &&
	    LOAD(find_source) && LOAD(set_progressfn) && LOAD(get_url) && LOAD(set_user_data) &&
	    (client.handle = client.begin())) {
		client.set_progressfn(client.handle, watch_transfer);
		downloader->client = xmemdup(&client, sizeof(client));
		return true;
	}
	log_warning(
		"Can't download from debuginfod: %s. Install libdebuginfod, or give --no-download.",
		dlerror() ?: "Its client does not start");
	downloader->disabled = true;
	return false;
}

char *downloader_fetch(struct downloader *downloader, enum download_kind kind,
		       const struct build_id *id, const char *name)
{
	struct transfer transfer = {.silence_limit = silence_limit()};
	AUTO_FREE char *printable = NULL, *label = NULL;
	AUTO_CLOSE int fd = -1;
	char *path = NULL;

	if (downloader->disabled || !id->size || !start_client(downloader))
		return NULL;
	printable = text_printable(basename(name));
	label = xasprintf("Downloading %s%s", kind == DOWNLOAD_DEBUG_INFO ? "symbols for " : "",
			  printable);
	transfer.progress = progress_begin(label, 0);
	transfer.last_advance = clock_now(CLOCK_MONOTONIC);
	transfer.client = downloader->client;
	transfer.client->set_user_data(transfer.client->handle, &transfer);
	fd = request(downloader->client, kind, id, name, &path);
	progress_end(transfer.progress);
	if (fd >= 0)
		return path;
	/* Asking again would cost the same wait for every other binary. */
	if (transfer.timed_out || fd == -ETIME || fd == -ECONNREFUSED || fd == -EHOSTUNREACH) {
		log_warning("Can't download from debuginfod: %s. Going on without it; "
			    "--no-download skips the attempt.",
			    transfer.timed_out || fd == -ETIME ? "Timed out" : strerror(-fd));
		downloader->disabled = true;
	}
	return NULL;
}

void downloader_clear(struct downloader *downloader)
{
	if (downloader->client)
		downloader->client->end(downloader->client->handle);
	free(MOVE(downloader->client));
}
