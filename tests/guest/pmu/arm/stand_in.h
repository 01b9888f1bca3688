/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Stand-ins for the PMUs arm_spe_0 and cs_etm, which write true packets through the kernel's own
 * AUX code. They belong in a throw-away guest and nowhere else.
 */
#pragma once

#include <linux/perf_event.h>

/* One AUX buffer. */
struct aux_pages {
	void **pages;
	unsigned long size; /* bytes; a power of two */
	bool overwrite;
};

/* What both PMUs do alike. Each has only to start and stop. */
void stand_in_fill(struct pmu *pmu);
/* `offset` counts over the buffer's life. */
void aux_pages_write(struct aux_pages *buffer, unsigned long offset, const void *bytes,
		     size_t size);

ssize_t show_text(struct device *device, struct device_attribute *attribute, char *out);

#define TEXT_FILE(name, text)                                                                      \
	(&(struct dev_ext_attribute){__ATTR(name, 0444, show_text, NULL), text}.attr.attr)

int spe_register(void);
int etm_register(void);

/* The value of the term `sinkid`. The default is the first, which all CPUs share. */
enum { SINK_ETR = 1, SINK_TRBE };

/* Where one CPU's trace goes while its event runs. */
struct sink_path {
	struct perf_output_handle handle;
	struct aux_pages *buffer; /* NULL while the event is stopped */
	bool raw;		  /* straight into the buffer, as with TRBE */
	unsigned long written;	  /* if so: bytes since the start */
	u8 trace_id;
};

int sinks_init(void);
bool sink_open(struct sink_path *path, struct perf_event *event);
/* Only now do the bytes reach user space. */
void sink_close(struct sink_path *path);
/* Whether it can take that many more. TRBE stops if it can't. */
bool sink_has_room(struct sink_path *path, size_t size);
void sink_write(struct sink_path *path, const u8 *bytes, size_t size);
