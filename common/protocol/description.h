/* The daemon's interfaces in Varlink's interface language, made from the tables. */
#pragma once

/* For the caller to free. NULL for an interface that the daemon lacks. */
char *interface_describe(const char *interface);
