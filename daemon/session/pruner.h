/* Applies keep-* and max-size, and clears the store of binaries that nothing needs. */
#pragma once

#include "daemon/session/session.h"

struct pruner *pruner_new(struct service *service);
void pruner_destroy(struct pruner *pruner); /* takes NULL */

/* Takes the file and adds it to the session's archive. Its binaries stay as long as it does. */
void pruner_list_file(struct session *session, struct file_info *file);
/* Drops the pins that came with a file from a sink. List the file before returning to the loop. */
void pruner_release_pins(struct pruner *pruner, const struct file_info *file);
/* Takes a file that is gone out of the archive. */
void pruner_forget_file(struct session *session, size_t index);
/* Empties the archive of a session whose files are gone. */
void pruner_forget_files(struct session *session);

/* Files beyond the limits leave the archive at once, and the disk in the background. */
void pruner_apply(struct session *session);
void pruner_apply_all(struct pruner *pruner);
/* At each look at the disk, since open files and the store grow unannounced. */
void pruner_tick(struct pruner *pruner);
/* Some binaries may no longer be needed. */
void pruner_request_sweep(struct pruner *pruner);

/* What counts towards max-size. */
uint64_t pruner_data_size(const struct pruner *pruner);
