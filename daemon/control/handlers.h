/*
 * One handler for each method. Its parameters have passed the method table's check. It either
 * returns an error, or sees to it that the call ends, at once or later.
 */
#pragma once

#include "daemon/control/call.h"

/* lifecycle_methods.c */
struct error *handle_start(struct call *call);
struct error *handle_stop(struct call *call);
struct error *handle_pause(struct call *call);
struct error *handle_resume(struct call *call);
struct error *handle_switch_output(struct call *call);
struct error *handle_remove(struct call *call);
struct error *handle_reload(struct call *call);

/* status_methods.c */
struct error *handle_list(struct call *call);
struct error *handle_status(struct call *call);
struct error *handle_metrics(struct call *call);

/* files_method.c */
struct error *handle_files(struct call *call);
struct error *handle_hold(struct call *call);

/* host_methods.c */
struct error *handle_probe(struct call *call);
struct error *handle_events(struct call *call);

/* varlink_methods.c */
struct error *handle_get_info(struct call *call);
struct error *handle_get_interface_description(struct call *call);

/* query_methods.c */
struct error *handle_query(struct call *call);

/* read_method.c */
struct error *handle_read(struct call *call);

/* watch_method.c */
struct error *handle_watch(struct call *call);
