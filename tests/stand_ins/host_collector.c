/* A stand-in ITT collector that logs to a C stream, in the file STAND_IN_LOG.
 *
 * With STAND_IN_AWAIT it prints "loading", and goes on once there is a file of that name. With
 * STAND_IN_CLOSE it closes its log on resume, and keeps the pointer. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define INTEL_NO_MACRO_BODY
#define INTEL_ITTNOTIFY_API_PRIVATE
#include "ittnotify.h"
#include "ittnotify_config.h"

static FILE *log_stream;

void __itt_api_init(__itt_global *global, __itt_group_id groups) {
    const char *awaited = getenv("STAND_IN_AWAIT");
    (void)groups;
    log_stream = fopen(getenv("STAND_IN_LOG"), "w");
    fputs("loaded\n", log_stream);
    for (__itt_api_info *entry = global->api_list_ptr; entry->name; entry++)
        *entry->func_ptr = dlsym(global->lib, entry->name);
    if (awaited && write(1, "loading\n", 8) == 8)
        while (access(awaited, F_OK) != 0) usleep(1000);
}

__itt_domain *__itt_domain_create(const char *name) {
    static __itt_domain domain = {.flags = 1};
    (void)name;
    return &domain;
}

void __itt_resume(void) {
    if (getenv("STAND_IN_CLOSE")) fclose(log_stream);
}
