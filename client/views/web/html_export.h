/*
 * The page in one file. Behind it stand one profile that keeps stacks, labels and times apart,
 * which the page narrows by itself, and the other answers that it may want.
 */
#pragma once

#include "client/views/web/answers.h"

#include <stdio.h>

/* The source is not yet open. *ret is the profile that was written, with its warnings. */
struct error *html_export_write(struct web_source *source, bool with_listings, FILE *out,
				struct profile **ret) MUST_USE;
