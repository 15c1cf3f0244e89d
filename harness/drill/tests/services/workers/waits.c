/* Waits for 50 seconds in each way that C has, and ends with status 1 if any takes another time. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP 50
#define TAKES_A_STEP(...) { time_t began = time(0); __VA_ARGS__; check(#__VA_ARGS__, time(0) - began); }

/* Whole seconds may be one short. */
static void check(const char *what, long taken) {
  if (taken < STEP - 1 || taken > STEP + 10) {
    fprintf(stderr, "%s took %ld seconds\n", what, taken);
    exit(1);
  }
}

static struct timespec *after_a_step(clockid_t clock) {
  static struct timespec time;
  clock_gettime(clock, &time);
  time.tv_sec += STEP;
  return &time;
}

static void *sleep_with_signals_blocked(void *unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, 0);
  sleep(STEP);
  return unused;
}

static void ignore(int signal) { (void)signal; }

int main(int count, char **arguments) {
  if (count > 1) return sleep(STEP);
  struct timespec step = {STEP, 0};
  struct itimerspec once = {.it_value = step};
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  pthread_t thread;
  sem_t semaphore;
  timer_t timer;
  pid_t child;
  struct stat status;
  long ticks;
  int pair[2], timer_file = timerfd_create(CLOCK_MONOTONIC, 0);
  signal(SIGALRM, ignore);
  pthread_mutex_lock(&mutex);
  sem_init(&semaphore, 0, 0);
  timer_create(CLOCK_MONOTONIC, 0, &timer);
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){STEP, 0}, sizeof(struct timeval));

  fclose(fopen("written", "w"));
  TAKES_A_STEP(sleep(STEP));
  stat("written", &status);
  check("the file", time(0) - status.st_mtime);
  TAKES_A_STEP(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, after_a_step(CLOCK_REALTIME), 0));
  TAKES_A_STEP(struct timespec *end = after_a_step(CLOCK_REALTIME); while (!pthread_cond_timedwait(&condition, &mutex, end)));
  TAKES_A_STEP(sem_timedwait(&semaphore, after_a_step(CLOCK_REALTIME)));
  TAKES_A_STEP(poll(0, 0, STEP * 1000));
  TAKES_A_STEP(select(0, 0, 0, 0, &(struct timeval){STEP, 0}));
  TAKES_A_STEP(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, STEP * 1000));
  TAKES_A_STEP(recv(pair[0], &ticks, 1, 0));
  TAKES_A_STEP(alarm(STEP); pause());
  TAKES_A_STEP(timer_settime(timer, 0, &once, 0); pause());
  TAKES_A_STEP(timerfd_settime(timer_file, 0, &once, 0); read(timer_file, &ticks, sizeof ticks));
  TAKES_A_STEP(pthread_create(&thread, 0, sleep_with_signals_blocked, 0); pthread_join(thread, 0));
  TAKES_A_STEP(if (!fork()) _exit(sleep(STEP)); wait(0));
  TAKES_A_STEP(system("sleep 50"));
  TAKES_A_STEP(posix_spawn(&child, "/proc/self/exe", 0, 0, (char *[]){*arguments, "child", 0}, environ); wait(0));
}
