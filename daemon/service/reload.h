/* Brings the configured sessions into line with the configuration. */
#pragma once

#include "daemon/service/service.h"

/* Gets Reload's reply or else an error, and takes it. */
typedef void reload_done(void *context, struct json_object *changes, struct error *error);

/* After service_restore: starts those that were not resumed. */
void service_start_configured(struct service *service);
/* Reads the configuration again. After an error the old one stays in force. */
void service_reload(struct service *service, reload_done *done, void *context);
