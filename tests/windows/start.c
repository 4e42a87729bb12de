/* What Rust's MSVC target takes from Visual Studio's static libraries: the entry point and thread-local storage. */
#include <stdint.h>

#define IN_SECTION(name) __attribute__((section(name), used))

typedef void (*callback)(void);

/* The linker sorts the parts of a section by what follows the dollar sign, so each pair brackets a table. */
IN_SECTION(".tls") char thread_data_start;
IN_SECTION(".tls$ZZZ") char thread_data_end;
IN_SECTION(".CRT$XLA") const callback thread_callbacks_start = 0;
IN_SECTION(".CRT$XLZ") const callback thread_callbacks_end = 0;
IN_SECTION(".CRT$XCA") const callback constructors_start = 0;
IN_SECTION(".CRT$XCZ") const callback constructors_end = 0;

/* The compiler and the linker know these three by name. */
int _fltused;
uint32_t _tls_index;
const struct {
    const void *start, *end, *index, *callbacks;
    uint32_t zero_fill, characteristics;
} _tls_used = {&thread_data_start, &thread_data_end, &_tls_index, &thread_callbacks_start + 1, 0, 0};

/* A panic's type descriptor points here, and nothing follows the pointer. */
void *type_info_table[2];

int main(int count, char **arguments);
void exit(int code);
void _initterm(const callback *start, const callback *end);

/* Rust asks Windows for its arguments. */
void mainCRTStartup(void) {
    _initterm(&constructors_start, &constructors_end);
    exit(main(0, 0));
}

/* Some crates are also linked as DLLs, which are never loaded. In those it stands for main too. */
int _DllMainCRTStartup(void) { return 1; }
