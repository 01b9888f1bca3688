#include "client/recording/heap.h"

#include "common/base/units.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

/* glibc takes nothing larger than this from its heap, so the room is made in pieces. */
#define HEAP_REQUEST_MAX (32 * MIB)
#define PIECE_SIZE (24 * MIB)
#define PIECES 3

void heap_use_huge_pages(void)
{
	void *volatile pieces[PIECES]; /* or the compiler drops each malloc with its free */
	char *start = sbrk(0);

	/* Another allocator, such as a sanitizer's, refuses. */
	if (!mallopt(M_MMAP_THRESHOLD, HEAP_REQUEST_MAX) ||
	    !mallopt(M_TRIM_THRESHOLD, (PIECES + 1) * PIECE_SIZE))
		return;
	for (int i = 0; i < PIECES; i++)
		pieces[i] = malloc(PIECE_SIZE);
	madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
	for (int i = 0; i < PIECES; i++)
		free(pieces[i]);
}
