/* The part of GCC's crtbegin.o that is still needed: a library's destructors run when it is unloaded. */
__attribute__((visibility("hidden"))) void *__dso_handle = &__dso_handle;
__attribute__((weak)) extern void __cxa_finalize(void *);

__attribute__((destructor)) static void finalize(void) {
    if (__cxa_finalize) __cxa_finalize(&__dso_handle);
}
