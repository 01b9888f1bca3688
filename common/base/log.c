#include "common/base/log.h"

#include "common/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

/* Written by log_open alone, before there are threads. */
static struct {
	bool journal;
	bool debug;
} settings;

static bool stderr_is_journal(void)
{
	struct stat status;

	if (fstat(STDERR_FILENO, &status) < 0)
		return false;

	AUTO_FREE char *identity =
		xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);

	return text_equal(getenv("JOURNAL_STREAM"), identity);
}

void log_open(bool journal_allowed)
{
	settings.journal = journal_allowed && stderr_is_journal();
	settings.debug = text_equal(getenv("TRACERD_LOG"), "debug");
}

void log_session(int priority, const char *session, const char *format, ...)
{
	if (priority == LOG_DEBUG && !settings.debug)
		return;

	AUTO_CLEAR(buffer_clear) struct buffer line = {0};
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *message = xvasprintf(format, arguments);
	va_end(arguments);

	if (session)
		buffer_printf(&line, "%s: ", session);
	text_add_printable(&line, message);
	if (settings.journal &&
	    sd_journal_send("MESSAGE=%s", buffer_text(&line), "PRIORITY=%d", priority,
			    session ? "TRACERD_SESSION=%s" : NULL, session, NULL) >= 0)
		return;
	fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
		priority == LOG_WARNING ? "warning: " : "", buffer_text(&line));
}

void log_and_free(int priority, const char *session, struct error *error)
{
	if (!error)
		return;

	AUTO_FREE char *text = error_text(error);

	log_session(priority, session, "%s", text);
	error_free(error);
}
