/*
 * Makes system calls of many kinds, in the current directory. With an argument, it does one thing:
 *   flood N   N reads at the offsets 0 to N-1, of which read i gives i % 100 bytes
 *   odd       calls whose arguments are hard to read
 *   compat    a 32-bit call from this 64-bit program
 *   thread    exec from a second thread
 *   nap       a short sleep and a long one
 */
#define _FILE_OFFSET_BITS 64

#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define IGNORE(call) ((void)!(call))

static void ignore_signal(int number)
{
	(void)number;
}

static void use_files(void)
{
	char bytes[100];
	int fd = open("tour \"file\"", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0640), ends[2];

	IGNORE(write(fd, "one\n\0two\t\377", 10));
	IGNORE(pwrite(fd, "a line of more than thirty-two bytes", 36, 5000000000LL));
	IGNORE(pread(fd, bytes, sizeof(bytes), 5000000002LL));
	lseek(fd, -1, SEEK_END);
	IGNORE(ftruncate(fd, 3));
	flock(fd, LOCK_EX | LOCK_NB);
	munmap(mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 4096), 8192);
	close(dup3(fd, 70, O_CLOEXEC));
	mkdir("tour directory", 0750);
	IGNORE(symlink("tour \"file\"", "tour directory/link"));
	IGNORE(readlink("tour directory/link", bytes, sizeof(bytes)));
	rename("tour directory/link", "tour link");
	IGNORE(access("missing", R_OK | W_OK));
	unlinkat(AT_FDCWD, "tour directory", AT_REMOVEDIR);
	unlink("tour link");
	umask(027);
	IGNORE(getcwd(bytes, sizeof(bytes)));
	IGNORE(pipe2(ends, O_NONBLOCK));
	IGNORE(read(ends[0], bytes, 1));
}

static void tour(void)
{
	struct sockaddr_un address = {AF_UNIX, "no socket"};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	use_files();
	IGNORE(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	signal(SIGUSR1, ignore_signal);
	kill(getpid(), SIGUSR1);
	usleep(1000);
	if (fork() == 0) {
		/* The child has not touched the page of these yet. */
		static const char words[3][8192] = {"", "/bin/true", "untouched"};

		execl(words[1], words[2], "second", NULL);
	}
	wait(NULL);
}

static void flood(int count)
{
	int fd = open("/dev/zero", O_RDONLY);
	char bytes[100];

	for (int i = 0; i < count; i++)
		IGNORE(pread(fd, bytes, (size_t)i % 100, i));
}

static void be_odd(void)
{
	static char endless[6000];
	char reused[] = "first name";

	syscall(SYS_chdir, 8);
	syscall(SYS_chdir, NULL);
	syscall(SYS_chdir, "\033[31m\n\377");
	syscall(SYS_chdir, memset(endless, 'x', sizeof(endless) - 1));
	syscall(SYS_chdir, reused);
	syscall(SYS_chdir, strcpy(reused, "other name"));
	syscall(1000, 1, 2, 3, 4, 5, 6);
}

static void *execute(void *unused)
{
	execl("/bin/true", "from a thread", NULL);
	return unused;
}

__attribute__((noipa)) static void nap(long ms)
{
	usleep((unsigned)ms * 1000);
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc == 1) {
		tour();
	} else if (strcmp(argv[1], "flood") == 0) {
		flood(atoi(argv[2]));
	} else if (strcmp(argv[1], "odd") == 0) {
		be_odd();
#ifdef __x86_64__
	} else if (strcmp(argv[1], "compat") == 0) {
		long number = 60; /* umask to a 32-bit program, and exit to a 64-bit one */

		__asm__ volatile("int $0x80" : "+a"(number) : "b"(027) : "memory");
#endif
	} else if (strcmp(argv[1], "thread") == 0) {
		pthread_create(&thread, NULL, execute, NULL);
		pause();
	} else {
		nap(1);
		nap(700);
	}
	return 0;
}
