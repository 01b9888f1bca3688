/* A change in a CPU's sleep or speed, as a trace reports it. */
#pragma once

#include "common/base/buffer.h"

enum power_kind { POWER_MWAIT, POWER_ENTRY, POWER_STOP, POWER_EXIT, POWER_FREQUENCY };

#define POWER_FIELDS_MAX 3

struct power_event {
	uint8_t kind;			  /* enum power_kind */
	uint8_t values[POWER_FIELDS_MAX]; /* of its kind's fields */
};

struct power_format {
	const char *name;
	const char *fields[POWER_FIELDS_MAX]; /* the rest are NULL */
};

const struct power_format *power_format_of(const struct power_event *event);
/* Appends its name and its fields, as in "cbr ratio=30". */
void power_event_describe(const struct power_event *event, struct buffer *out);
