/*
 * A profile as the page reads it; page/profile.js is the other half. The message is a row of
 * sections, each a 64-bit size, that many bytes, and zeros up to a multiple of 8. The first is
 * JSON, and the others are arrays that the page uses where they lie.
 */
#pragma once

#include "client/profile/profile.h"

/* The steady times that the page charts. A trace may fill only the end of its file's time. */
struct interval profile_extent(const struct profile *profile);
/* Appends to an empty buffer. Times count from `origin`, so that they fit a double. */
void profile_message_write(const struct profile *profile, uint64_t origin, struct buffer *out);
