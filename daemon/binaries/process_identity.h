/* Who a process is, as far as that decides which files are its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_identity {
	int32_t own_pid;      /* in its own namespace */
	uid_t users[4];	      /* real, effective, saved, and for files */
	uint64_t start_ticks; /* tells it from another with the same pid */
	uint64_t start_wall;
};

bool process_exists(int32_t pid);
/* The letter that ps shows for its state, or 0 if it has gone. */
char process_state(int32_t pid);

/* False if it has gone. */
bool process_identity_read(int32_t pid, struct process_identity *ret);
bool process_identity_owns(const struct process_identity *identity, uid_t owner);

/* Its parent, if both still run the program that they ran at the fork; else 0. */
int32_t process_copied_from(int32_t pid);
