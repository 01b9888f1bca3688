// A server whose handle() is fast, but for the commands that make it slow. One command a line.
#include "workload.h"

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

enum request { FAST, SLOW, THROWS, SLOW_THEN_NESTED };

static sigjmp_buf recovery;
static int *volatile nowhere;

extern "C" KEPT void slow_path(long milliseconds)
{
	burn(milliseconds);
}

static long slow_milliseconds = 60;

extern "C" KEPT int handle(request kind, int depth)
{
	if (kind == SLOW || kind == SLOW_THEN_NESTED)
		slow_path(slow_milliseconds);
	if (kind == SLOW_THEN_NESTED)
		handle(FAST, 3);
	if (depth)
		handle(kind, depth - 1);
	else if (kind == THROWS)
		throw std::runtime_error("refused");
	NO_TAIL_CALL();
	return depth;
}

namespace shop
{
template <typename T> KEPT T price(T amount)
{
	NO_TAIL_CALL();
	return amount;
}
} // namespace shop

extern "C" KEPT void faulty()
{
	*nowhere = 1;
}

static void many(long calls)
{
	for (long i = 0; i < calls; i++)
		handle(FAST, 0);
}

static void throw_through()
{
	try {
		handle(THROWS, 3);
		abort();
	} catch (const std::runtime_error &) {
		return;
	}
}

static void crowd()
{
	std::vector<std::thread> threads;

	threads.reserve(8);
	for (int i = 0; i < 8; i++)
		threads.emplace_back([] {
			many(50);
			throw_through();
		});
	for (auto &thread : threads)
		thread.join();

	pid_t child = fork();
	int status;

	if (child == 0) {
		throw_through();
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) != child || status)
		abort();
}

static void survive_fault()
{
	signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
	if (!sigsetjmp(recovery, 1))
		faulty();
	signal(SIGSEGV, SIG_DFL);
}

static void slow_in_new_thread()
{
	std::thread([] {
		printf("%d\n", gettid());
		handle(SLOW, 0);
	}).join();
}

static const struct {
	const char *line;
	void (*run)();
} commands[] = {
	{"one\n", [] { many(1); }},
	{"fast\n", [] { many(3000); }},
	{"storm\n", [] { many(100000); }},
	{"slow\n", [] { handle(SLOW, 0); }},
	{"nested\n", [] { handle(SLOW_THEN_NESTED, 0); }},
	{"thread\n", slow_in_new_thread},
	{"idle\n", [] { slow_path(slow_milliseconds); }},
	{"throw\n", throw_through},
	{"crowd\n", crowd},
	{"price\n", [] { shop::price(1L); }},
	{"survive\n", survive_fault},
	{"crash\n", faulty},
};

int main(int argc, char **argv)
{
	char line[32];

	if (argc > 1)
		slow_milliseconds = atol(argv[1]);
	say("ready");
	while (fgets(line, sizeof(line), stdin)) {
		for (const auto &command : commands)
			if (strcmp(line, command.line) == 0)
				command.run();
		say("done");
	}
	return 0;
}
