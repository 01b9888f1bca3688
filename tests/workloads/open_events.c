/* open_events TYPE CONFIG...: prints what the kernel says to each of these events. */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		struct perf_event_attr attr = {.type = (unsigned)strtoul(argv[1], NULL, 0),
					       .size = sizeof(attr),
					       .config = strtoull(argv[i], NULL, 0),
					       .disabled = 1};
		int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

		puts(strerror(fd < 0 ? errno : 0));
		close(fd);
	}
	return 0;
}
