// Works on files while a timer interrupts it ten thousand times a second.
// No call on a regular file may fail with EINTR, so any error is fatal.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#define CHECK(ok) do { if (!(ok)) { perror(#ok); exit(1); } } while (0)

static volatile sig_atomic_t signals;

static void count(int number) { (void)number; signals++; }

int main(void) {
	struct sigaction action = {.sa_handler = count}; // without SA_RESTART
	struct itimerval often = {{0, 100}, {0, 100}};
	CHECK(sigaction(SIGALRM, &action, NULL) == 0);
	CHECK(setitimer(ITIMER_REAL, &often, NULL) == 0);
	for (int i = 1; i <= 200; i++) {
		char line[16];
		int fd, length = snprintf(line, sizeof line, "%d\n", i);
		CHECK(mkdir("folder", 0755) == 0);
		CHECK((fd = open("folder/new", O_WRONLY | O_CREAT | O_EXCL, 0644)) >= 0);
		CHECK(write(fd, line, length) == length);
		CHECK(close(fd) == 0);
		CHECK(rename("folder/new", "last") == 0);
		CHECK(rmdir("folder") == 0);
		CHECK((fd = open("lines", O_WRONLY | O_CREAT | O_APPEND, 0644)) >= 0);
		CHECK(write(fd, line, length) == length);
		CHECK(i % 4 != 0 || fsync(fd) == 0);
		CHECK(close(fd) == 0);
	}
	CHECK(signals > 0);
	return 0;
}
