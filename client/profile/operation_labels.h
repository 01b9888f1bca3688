/* The labels of a sample's operation. A recording has those that its events can tell. */
#pragma once

#include "client/profile/label_key.h"

void operation_labels_list(struct recording *recording, struct label_keys *out);
