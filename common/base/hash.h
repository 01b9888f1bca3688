/* uthash, and the one thing that it lacks. */
#pragma once

#include <uthash.h>

/* Empties a table whose handle is `hh`, and passes each of its entries to `destroy`. */
#define HASH_DESTROY(head, destroy)                                                                \
	do {                                                                                       \
		__typeof__(head) entry_ = (head), next_;                                           \
		HASH_CLEAR(hh, head);                                                              \
		for (; entry_; entry_ = next_) {                                                   \
			next_ = entry_->hh.next;                                                   \
			destroy(entry_);                                                           \
		}                                                                                  \
	} while (0)
