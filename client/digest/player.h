/* Gives a grouping the samples of one open file: from its records, a digest, or its totals. */
#pragma once

#include "client/digest/condenser.h"
#include "client/digest/regrouper.h"
#include "client/recording/sample_loader.h"

struct player {
	const struct grouping *grouping;
	struct sample_loader loader;
	struct meanings meanings;
	struct regrouper *regrouper; /* while a digest for the cache is made; else NULL */
};

void player_init(struct player *player, const struct grouping *grouping, struct symbols *symbols,
		 struct sample_filter filter);
void player_clear(struct player *player);

void player_play_records(struct player *player, struct recording_file *file);
/* The condenser's last part. */
void player_play_condensed(struct player *player, struct recording_file *file,
			   struct condenser *condenser);
/* False as soon as an address or a label means something else than when it was made. */
bool player_play_cached(struct player *player, struct recording_file *file, struct cursor digest);
