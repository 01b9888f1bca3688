#include "daemon/binaries/binary.h"

#include "daemon/binaries/binary_table.h"
#include "daemon/binaries/lock.h"

struct binary *binary_ref(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return binary_table_take(binary);
}

void binary_unref(struct binary *binary)
{
	if (!binary)
		return;

	/* Closing a deleted file frees its blocks, so that comes after the lock is released. */
	AUTO_CLOSE int fd = -1;
	HOLD(&binary->catalog->lock);

	fd = binary_table_release(binary);
}

bool binary_is_jit(const struct binary *binary)
{
	return binary->jit;
}

bool binary_is_unreadable(struct binary *binary)
{
	HOLD(&binary->catalog->lock);

	return binary->unreadable || binary->kind == BINARY_MISSING;
}
