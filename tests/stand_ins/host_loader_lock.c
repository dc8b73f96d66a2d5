/* A library whose constructor waits for a scope in the plug-in "b", on another thread. Meanwhile it
 * holds both of the loader's locks: that of dlopen, and that of dl_iterate_phdr. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>

static void (*take_step)(const char *, size_t);

static void *work(void *unused) {
  take_step("work:1", 6);
  return unused;
}

static int wait_for_work(struct dl_phdr_info *object, size_t size, void *unused) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0) {
    puts("the scope has ended");
  }
  return 1;
}

__attribute__((constructor)) static void on_load(void) {
  *(void **)&take_step = dlsym(dlopen("./libb.so", RTLD_NOW), "take_step");
  dl_iterate_phdr(wait_for_work, NULL);
}
