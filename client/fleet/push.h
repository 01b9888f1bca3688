/* Sends one file to the fleet's store. */
#pragma once

#include "client/fleet/batch.h"
#include "client/fleet/pushed_file.h"

/* Makes its rows. An error is the file's fault. The caller clears *ret either way. */
struct error *push_prepare(const struct pushed_file *file, struct batch *ret) MUST_USE;
/* If it fails or is killed, either all of the file counts or this push does not. */
struct error *push_send(struct clickhouse *server, struct batch *batch) MUST_USE;
