/* Gives a grouping a file's totals, as if each of their rows were a group of samples. */
#pragma once

#include "client/digest/grouping.h"
#include "client/recording/sample_loader.h"

/* By what is known without reading them: whether the file has totals that the grouping can use. */
bool totals_may_serve(const struct reading_plan *plan, const struct planned_file *planned,
		      const struct grouping *grouping);
/* After that: loads the totals if they give what the file's samples would. *rest is for
 * totals_play. */
bool totals_load(const struct planned_file *planned, struct buffer *section, struct cursor *rest);
/* `cgroups` serves every file of the recording, so that each cgroup is looked at once. */
void totals_play(struct sample_loader *loader, const struct grouping *grouping,
		 struct recording_file *file, struct task_table *cgroups, struct cursor rest);
