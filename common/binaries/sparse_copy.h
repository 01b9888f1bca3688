/* Copies part of a file to the same place in another, with holes for its holes and its zeros. */
#pragma once

#include "common/base/error.h"

struct sparse_copy {
	uint64_t offset, end; /* what is left to do */
	uint64_t written;     /* bytes of the disk, so far */
	uint64_t limit;	      /* for `written` */
};

/*
 * Goes on until the end, or until `deadline` by CLOCK_MONOTONIC unless that is 0. With a `to` of
 * -1 it only counts. Returns an errno: EFBIG at the limit, and ESTALE for a file that has shrunk.
 * Zeros at the end do not lengthen the copy.
 */
int sparse_copy_run(struct sparse_copy *copy, int from, int to, uint64_t deadline);

/* Where the data goes on from `offset`, or UINT64_MAX if only a hole follows. */
uint64_t file_skip_hole(int fd, uint64_t offset);
