/* What counts towards max-size: the files, open and closed, the saved states and the store. */
#pragma once

#include "daemon/session/session.h"

uint64_t data_size(const struct session_table *sessions);
/* The same without the store. */
uint64_t recordings_size(const struct session_table *sessions);
