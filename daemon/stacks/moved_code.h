/*
 * Some programs move their own code onto anonymous memory, at the same address, to have it on huge
 * pages. Such a mapping is recorded as the file's once its bytes are seen to be the file's.
 */
#pragma once

#include "common/tasks/task_table.h"

struct binary;

/*
 * For a mapping that is not yet in the table. If it is moved code, this turns it into a mapping
 * of the file, and returns a reference to the file's binary. Otherwise it returns NULL.
 */
struct binary *moved_code_restore(const struct task_table *tasks, struct mmap_record *mmap);
