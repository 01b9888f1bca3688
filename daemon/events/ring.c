#include "daemon/events/ring.h"

#include <sys/mman.h>
#include <unistd.h>

bool ring_map(struct ring *ring, int fd, size_t data_size)
{
	size_t page = (size_t)getpagesize();
	uint8_t *memory = mmap(NULL, page + data_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return false;
	*ring = (struct ring){
		.control = (void *)memory, .data = memory + page, .data_size = data_size};
	return true;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->data_size);
	*ring = (struct ring){0};
}
