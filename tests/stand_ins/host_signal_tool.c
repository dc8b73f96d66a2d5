/* A stand-in for a preloaded tool, such as rocprofv3, that interposes sigaction for SIGTERM. Its own
 * handler stays installed. That calls the program's, once, and then lets the signal kill. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

static struct sigaction programs;

static void on_term(int number, siginfo_t *info, void *context) {
    static atomic_flag entered = ATOMIC_FLAG_INIT;
    /* The real tool saves its data under a lock, which a second entry waits for. */
    while (atomic_flag_test_and_set(&entered)) pause();
    if (write(1, "tool saved\n", 11) != 11) _exit(99);
    if (programs.sa_handler != SIG_DFL && programs.sa_handler != SIG_IGN) {
        if (programs.sa_flags & SA_SIGINFO) programs.sa_sigaction(number, info, context);
        else programs.sa_handler(number);
    }
    raise(number);
}

int sigaction(int number, const struct sigaction *wanted, struct sigaction *old) {
    int (*next)(int, const struct sigaction *, struct sigaction *) = dlsym(RTLD_NEXT, "sigaction");
    struct sigaction own = {.sa_sigaction = on_term, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    if (number != SIGTERM || !wanted) return next(number, wanted, old);
    if (wanted->sa_sigaction != on_term) programs = *wanted;
    return next(number, &own, old);
}

sighandler_t signal(int number, sighandler_t handler) {
    struct sigaction wanted = {.sa_handler = handler}, old;
    return sigaction(number, &wanted, &old) == 0 ? old.sa_handler : SIG_ERR;
}

__attribute__((constructor)) static void install(void) { signal(SIGTERM, SIG_DFL); }
