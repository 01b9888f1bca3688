/* From a command line to what the page shows, for `view` and `export --format html`. */
#pragma once

#include "client/commands/reading.h"
#include "client/views/web/answers.h"

/* All zeros is empty. */
struct page_source {
	struct web_source source; /* not yet open */
	struct buffer words;
};

/* After reading_parse. The reading outlives the page. */
struct error *page_source_init(struct page_source *page, const struct invocation *invocation,
			       struct reading *reading) MUST_USE;
void page_source_clear(struct page_source *page);
