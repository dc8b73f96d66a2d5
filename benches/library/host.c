/* host LIBRARY SCOPES: loads the benchmarks' library, and has it run that many scopes. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

int main(int count, char **words) {
    void *library = count == 3 ? dlopen(words[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void (*run_scopes)(uint64_t) = library ? dlsym(library, "run_scopes") : NULL;
    if (!run_scopes) return 2;
    run_scopes(strtoull(words[2], NULL, 10));
    return 0;
}
