/* A stand-in for VTune's JIT agent, with the two entry points that Intel's jitprofiling.c looks for.
 * It prints each event at once. */
#include <stdio.h>

#include "jitprofiling.h"

unsigned Initialize(void) { return iJIT_SAMPLING_ON; }

unsigned NotifyEvent(unsigned event, void *data) {
    if (event == iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED) {
        const iJIT_Method_Load *method = data;
        unsigned long long start = (size_t)method->method_load_address;
        printf("jit load %u %llx %x %s\n", method->method_id, start, method->method_size, method->method_name);
    } else {
        printf("jit %s\n", event == iJVM_EVENT_TYPE_SHUTDOWN ? "shutdown" : "other");
    }
    fflush(stdout);
    return 1;
}
