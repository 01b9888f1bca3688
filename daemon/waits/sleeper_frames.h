/*
 * Runs the BPF iterator that captures the Python frames of sleeping threads. It may have to wait
 * for a page of theirs, so it runs on a thread of its own, which is left behind at a deadline.
 */
#pragma once

struct iteration;

/* All zeros, but for the link, is ready. */
struct sleeper_frames {
	int link_fd;		 /* borrowed; 0 where no frames are captured */
	struct iteration *stuck; /* no other starts until it has ended */
};

void sleeper_frames_clear(struct sleeper_frames *frames);
/* A thread that it does not reach gets unknown frames. */
void sleeper_frames_capture(struct sleeper_frames *frames);
