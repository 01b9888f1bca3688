/* The daemon's replies about sessions and files, for people. */
#pragma once

#include "common/base/json.h"

void sessions_print_list(struct json_object *sessions);
void session_print_status(struct json_object *session);
void session_print_descriptors(struct json_object *descriptors);
/* One sentence: "web is stopped (duration): 1200 samples in 3 files (48K)." */
void session_print_summary(struct json_object *session);
/* To stderr. Any reply with `warnings` will do. */
void session_print_warnings(struct json_object *session);
/* `open` may be NULL. */
void session_print_files(struct json_object *files, struct json_object *open);
/* One line for a reply of Watch. */
void session_print_change(struct json_object *change);

/* "3 samples lost, 1 gap", or "" when nothing was. The caller frees it. */
char *session_losses(struct json_object *session);
/* "all", "unit web.service". The caller frees it. */
char *session_describe_target(struct json_object *session);
