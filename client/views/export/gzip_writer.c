#include "client/views/export/gzip_writer.h"

#include "common/base/gzip.h"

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
	AUTO_CLEAR(buffer_clear) struct buffer packed = {0};

	gzip_compress(buffer_text(&writer->plain), writer->plain.size, COMPRESSION_LEVEL, &packed);
	fwrite(packed.data, 1, packed.size, writer->out);
	buffer_clear(&writer->plain);
	free(writer);
}

void gzip_writer_add(struct gzip_writer *writer, const void *data, size_t size)
{
	buffer_add(&writer->plain, data, size);
}
