/* Finds the files that are reached twice, by two sources or as copies, so that each counts once. */
#pragma once

#include "client/recording/planned_file.h"

/*
 * Leaves one of each, with the ranges of all, and returns how many files are left. Of a file that
 * was copied while it grew, the longest is left.
 */
size_t copies_merge(struct planned_file *files, size_t count);
/* 0 for what can't be read again, such as a pipe. perf's directory form goes by its main file. */
uint64_t copies_hash_contents(const struct source_file *source);
