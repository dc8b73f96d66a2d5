/* A stand-in for AMD's ROCTx library with a tool attached. It prints each call at once.
 *
 * With -DROCTRACER it is the older library, which cannot pause. STAND_IN_ANSWER is what the tool
 * answers to a pause or a resume. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../vendor/roctx.h"

#define SAY(...) (printf(__VA_ARGS__), putchar('\n'), fflush(stdout))
/* Fails to compile unless the function has the type that profguard takes it to have. */
#define CHECK(name) _Static_assert(__builtin_types_compatible_p(pg_##name, __typeof__(&name)), #name)

static _Thread_local int depth;
static _Atomic uint64_t ranges = 1ull << 40;

void roctxMarkA(const char *message) { SAY("mark %s", message); }
int roctxRangePushA(const char *message) { return SAY("push %s", message), depth++; }
int roctxRangePop(void) { return SAY(depth > 0 ? "pop" : "MISUSE pop"), --depth; }
uint64_t roctxRangeStartA(const char *message) { return SAY("start %s", message), ++ranges; }
void roctxRangeStop(uint64_t range) { SAY("stop %" PRIx64, range); }
CHECK(roctxMarkA);
CHECK(roctxRangePushA);
CHECK(roctxRangePop);
CHECK(roctxRangeStartA);
CHECK(roctxRangeStop);

#ifndef ROCTRACER
static int answer(void) { return getenv("STAND_IN_ANSWER") ? atoi(getenv("STAND_IN_ANSWER")) : 0; }
int roctxNameOsThread(const char *name) { return SAY("thread %s", name), 0; }
int roctxProfilerPause(uint64_t thread) { return SAY("pause %" PRIu64, thread), answer(); }
int roctxProfilerResume(uint64_t thread) { return SAY("resume %" PRIu64, thread), answer(); }
CHECK(roctxNameOsThread);
CHECK(roctxProfilerPause);
CHECK(roctxProfilerResume);
#endif
