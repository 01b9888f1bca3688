#include "client/views/export/gzip_writer.h"

#include "common/base/buffer.h"

#include <libdeflate.h>

#define COMPRESSION_LEVEL 3

struct gzip_writer {
	FILE *out;
	struct buffer plain;
};

struct gzip_writer *gzip_writer_begin(FILE *out)
{
	struct gzip_writer *writer = NEW(struct gzip_writer);

	writer->out = out;
	return writer;
}

void gzip_writer_end(struct gzip_writer *writer)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);

	if (!compressor)
		abort(); /* for want of memory, as the allocators do */

	size_t room = libdeflate_gzip_compress_bound(compressor, writer->plain.size);
	AUTO_FREE void *packed = xmalloc(room);

	fwrite(packed, 1,
	       libdeflate_gzip_compress(compressor, buffer_text(&writer->plain), writer->plain.size,
					packed, room),
	       writer->out);
	libdeflate_free_compressor(compressor);
	buffer_clear(&writer->plain);
	free(writer);
}

void gzip_writer_add(struct gzip_writer *writer, const void *data, size_t size)
{
	buffer_add(&writer->plain, data, size);
}
