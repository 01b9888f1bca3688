#include "daemon/binaries/vdso.h"

#include "common/base/file.h"
#include "common/base/units.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define VDSO_SIZE_MAX MIB

bool vdso_is_compat(const struct mmap_record *mmap)
{
	return sizeof(void *) > sizeof(uint32_t) && mmap->start <= UINT32_MAX;
}

static void read_own(struct buffer *out)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	/* The section table comes last. */
	if (header)
		buffer_add(out, header,
			   ALIGN_UP(header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
				    (size_t)getpagesize()));
}

static void read_from_process(const struct mmap_record *mmap, struct buffer *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", mmap->pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = MIN(mmap->length, VDSO_SIZE_MAX);

	if (fd >= 0 &&
	    pread(fd, buffer_reserve(out, size), size, (off_t)mmap->start) == (ssize_t)size)
		out->size = size;
}

int vdso_copy(const struct mmap_record *mmap)
{
	AUTO_CLEAR(buffer_clear) struct buffer image = {0};

	/* A process can change its own, so it is asked only when there is no other way. */
	if (vdso_is_compat(mmap))
		read_from_process(mmap, &image);
	else
		read_own(&image);

	AUTO_CLOSE int fd = image.size ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	return fd >= 0 && file_write_all(fd, image.data, image.size) ? MOVE_FD(fd) : -1;
}
