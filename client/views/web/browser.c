#include "client/views/web/browser.h"

#include "common/base/file.h"

#include <errno.h>
#include <spawn.h>
#include <unistd.h>

#define OPENER "xdg-open"
#define SUFFIX ".html"

static struct error *write_redirection(struct browser *browser, const char *url)
{
	AUTO_FREE char *path =
		xasprintf("%s/tracectl-view-XXXXXX" SUFFIX, getenv("XDG_RUNTIME_DIR") ?: P_tmpdir);
	AUTO_FREE char *text =
		xasprintf("<!doctype html><meta http-equiv=refresh content='0;url=%s'>"
			  "<a href='%s'>tracectl view</a>\n",
			  url, url);
	AUTO_CLOSE int fd = mkostemps(path, (int)strlen(SUFFIX), O_CLOEXEC);

	if (fd < 0)
		return error_errno("Can't create %s", path);
	browser->path = MOVE(path);
	return file_write_all(fd, text, strlen(text))
		       ? NULL
		       : error_errno("Can't write %s", browser->path);
}

struct error *browser_open(struct browser *browser, const char *url)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	TRY(write_redirection(browser, url));
	/* The browser keeps off the terminal, and outlives a Ctrl-C there. */
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

	int number = posix_spawnp(&pid, OPENER, &actions, &attributes,
				  (char *[]){OPENER, browser->path, NULL}, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = number;
	return number ? error_hint(error_errno("Can't run " OPENER),
				   "Open that address in a browser yourself.")
		      : NULL;
}

void browser_clear(struct browser *browser)
{
	if (browser->path)
		unlink(browser->path);
	free(browser->path);
}
