/*
 * Opens the user's browser on an address with a secret in it. Other users can read a command
 * line, so the browser is given a file that only this user can read, which leads on from there.
 */
#pragma once

#include "common/base/error.h"

/* All zeros has opened nothing. */
struct browser {
	char *path; /* of that file */
};

/* Does not wait for the browser. The address needs no escaping in HTML. */
struct error *browser_open(struct browser *browser, const char *url) MUST_USE;
/* Removes the file. */
void browser_clear(struct browser *browser);
