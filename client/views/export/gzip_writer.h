/* A gzip stream into a FILE, whose own error state tells of a failed write. */
#pragma once

#include <stdio.h>

struct gzip_writer;

struct gzip_writer *gzip_writer_begin(FILE *out);
/* Ends the stream and frees the writer. */
void gzip_writer_end(struct gzip_writer *writer);

void gzip_writer_add(struct gzip_writer *writer, const void *data, size_t size);
