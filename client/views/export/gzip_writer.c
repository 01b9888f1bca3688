#include "client/views/export/gzip_writer.h"

#include "common/base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct gzip_writer {
	FILE *out;
	z_stream stream;
};

struct gzip_writer *gzip_writer_begin(FILE *out)
{
	struct gzip_writer *writer = NEW(struct gzip_writer);

	writer->out = out;
	if (deflateInit2(&writer->stream, 3, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		abort(); /* for want of memory, as the allocators do */
	return writer;
}

static void drain(struct gzip_writer *writer, int flush)
{
	unsigned char block[16384];

	do {
		writer->stream.next_out = block;
		writer->stream.avail_out = sizeof(block);
		deflate(&writer->stream, flush);
		fwrite(block, 1, sizeof(block) - writer->stream.avail_out, writer->out);
	} while (!writer->stream.avail_out);
	writer->stream.next_out = NULL;
}

void gzip_writer_end(struct gzip_writer *writer)
{
	drain(writer, Z_FINISH);
	deflateEnd(&writer->stream);
	free(writer);
}

void gzip_writer_add(struct gzip_writer *writer, const void *data, size_t size)
{
	writer->stream.next_in = data;
	writer->stream.avail_in = (uInt)size;
	drain(writer, Z_NO_FLUSH);
}
