/* What a collector tells the main thread: its state, warnings and losses. */
#pragma once

#include "daemon/collector/collector_private.h"

void collector_post(const struct collector *collector, struct notice notice);

/* Takes the error, which may be NULL, and gives each warning once. */
void collector_warn(struct collector *collector, struct error *error);
void collector_pass_on_warnings(struct collector *collector, struct event_plan *plan);
void collector_warn_of_existing_children(struct collector *collector);
void collector_warn_of_absent_units(struct collector *collector);
/* Warns of a shortage of descriptors or memory, and has what it hid looked at again. */
void collector_recover_from_shortage(struct collector *collector);

/* Of every kind together. */
uint64_t collector_count_losses(const struct session_totals *totals);
void collector_notice_losses(struct collector *collector, uint64_t now);
