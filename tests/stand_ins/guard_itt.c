/* A stand-in ITT collector, for what Intel's reference collector cannot show. It appends each call
 * to the file STAND_IN_LOG at once, as "PID itt CALL DETAIL".
 *
 * STAND_IN_HANG names a call that never returns, or that takes STAND_IN_HANG_MS if that is set.
 * With STAND_IN_QUIET, tasks are logged only if they come after the detach. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INTEL_NO_MACRO_BODY
#define INTEL_ITTNOTIFY_API_PRIVATE
#include "ittnotify.h"
#include "ittnotify_config.h"

static int log_file, quiet;
static const char *hang;
static atomic_int detached;

static void record(const char *call, const char *detail) {
    char line[512];
    int length = snprintf(line, sizeof line, "%d itt %s %s\n", getpid(), call, detail);
    if (write(log_file, line, length) != length) abort();
    if (hang && strcmp(hang, call) == 0) {
        if (write(1, "hanging\n", 8) != 8) abort();
        const char *time = getenv("STAND_IN_HANG_MS");
        while (!time) pause();
        usleep(1000 * atoi(time));
    }
}

void __itt_api_init(__itt_global *global, __itt_group_id groups) {
    log_file = open(getenv("STAND_IN_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);
    hang = getenv("STAND_IN_HANG");
    quiet = getenv("STAND_IN_QUIET") != NULL;
    for (__itt_api_info *entry = global->api_list_ptr; entry->name; entry++)
        *entry->func_ptr = dlsym(global->lib, entry->name);
}

__itt_domain *__itt_domain_create(const char *name) {
    static __itt_domain domain = {.flags = 1};
    return &domain;
}

__itt_string_handle *__itt_string_handle_create(const char *name) {
    __itt_string_handle *handle = calloc(1, sizeof *handle);
    handle->strA = strdup(name);
    return handle;
}

void __itt_resume(void) { record("resume", ""); }
void __itt_pause(void) { record("pause", ""); }
void __itt_thread_set_name(const char *name) { if (!quiet || detached) record("thread", name); }

void __itt_detach(void) {
    detached = 1;
    record("detach", "");
}

void __itt_task_begin(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name) {
    if (!quiet || detached) record("begin", name->strA);
}

void __itt_task_end(const __itt_domain *domain) { if (!quiet || detached) record("end", ""); }

void __itt_marker(const __itt_domain *domain, __itt_id id, __itt_string_handle *name, __itt_scope scope) {
    if (!quiet || detached) record("mark", name->strA);
}
