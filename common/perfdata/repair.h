/*
 * Finishes a file that tracerd's writer has not: one that is still being written, or was cut short
 * at any byte. The result has every whole record up to the cut, all of its features, and notes
 * whose reason is "recovered".
 */
#pragma once

#include "common/base/error.h"

/* Whether tracerd began the file and did not finish it. False for anybody else's file. */
bool perfdata_needs_repair(int fd);
/*
 * In place, without fsync; a whole file is left alone. It may itself be interrupted and run
 * again. An error with `number` 0 means that the file ends before its first record, so that
 * nothing in it is worth keeping. On a full disk, the last records make way for the features.
 */
struct error *perfdata_repair(int fd) MUST_USE;
/* The same, with another reason in the notes. */
struct error *perfdata_repair_as(int fd, const char *reason) MUST_USE;
/* Leaves the file alone, which may be growing, and gives a repaired copy in memory. */
struct error *perfdata_repair_copy(int fd, int *ret) MUST_USE;
