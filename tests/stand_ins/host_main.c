/* A C program whose main thread ends by pthread_exit, while a worker goes on. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void (*step)(void);

static pthread_t first;
static step steps[2];

static void exit_hook(void) { puts("exit hook"); }

static void *outlive_main(void *unused) {
    pthread_join(first, NULL);
    steps[1]();
    puts("worker done");
    return unused;
}

static void *main_thread(void *unused) {
    pthread_t worker;
    first = pthread_self();
    /* A forked child's only thread is its main one, and this one has no frame of Rust's. */
    pid_t child = fork();
    int status = 0;
    if (child != 0) {
        waitpid(child, &status, 0);
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
    atexit(exit_hook);
    steps[0]();
    pthread_create(&worker, NULL, outlive_main, NULL);
    pthread_exit(unused);
}

/* Calls `begin` on the main thread of a new process, and `work` once that thread has ended. */
void run_as_main(step begin, step work) {
    pthread_t thread;
    steps[0] = begin;
    steps[1] = work;
    pthread_create(&thread, NULL, main_thread, NULL);
    pthread_join(thread, NULL);
}
