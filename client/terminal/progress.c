#include "client/terminal/progress.h"

#include "common/base/text.h"
#include "common/base/units.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define PATIENCE (500 * NS_PER_MS)
#define REDRAW_EVERY (100 * NS_PER_MS)
#define BAR "##############################"
#define ERASE_LINE "\r\033[K"

struct progress {
	pthread_mutex_t lock;
	char *label;
	uint64_t total, done;
	uint64_t next_draw; /* CLOCK_MONOTONIC */
	bool enabled, drawn;
};

struct progress *progress_begin(const char *label, uint64_t total)
{
	struct progress *progress = NEW(struct progress);

	pthread_mutex_init(&progress->lock, NULL);
	progress->label = text_printable(label);
	progress->total = total;
	progress->next_draw = clock_now(CLOCK_MONOTONIC) + PATIENCE;
	progress->enabled = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
	return progress;
}

void progress_end(struct progress *progress)
{
	if (!progress)
		return;
	if (progress->drawn)
		fputs(ERASE_LINE, stderr);
	pthread_mutex_destroy(&progress->lock);
	free(progress->label);
	free(progress);
}

/* The cursor goes back to the start, so that a message overwrites the bar. */
static void draw(const struct progress *progress)
{
	int width = (int)strlen(BAR);

	if (!progress->total) {
		fprintf(stderr, ERASE_LINE "%s %s\r", progress->label,
			size_format(progress->done).text);
		return;
	}

	double share = (double)MIN(progress->done, progress->total) / (double)progress->total;

	fprintf(stderr, ERASE_LINE "%s [%-*.*s] %3.0f%%\r", progress->label, width,
		(int)(share * width), BAR, share * 100);
}

void progress_advance(struct progress *progress, uint64_t amount)
{
	if (!progress || !progress->enabled)
		return;

	uint64_t now = clock_now(CLOCK_MONOTONIC);

	pthread_mutex_lock(&progress->lock);
	progress->done += amount;
	if (now >= progress->next_draw) {
		draw(progress);
		progress->drawn = true;
		progress->next_draw = now + REDRAW_EVERY;
	}
	pthread_mutex_unlock(&progress->lock);
}
