/* The help, made from the tables of verbs and options. */
#pragma once

#include "client/commands/verb.h"

/* NULL gives the list of verbs. */
void help_print(const struct verb *verb);
