#include "support.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

void check_status(Status actual, Status expected, const char *text, const char *file, int line) {
    if (actual == expected && strstr(ingot_error_message(), text)) return;
    print_error("status %d with \"%s\"; expected %d with \"%s\"\n", actual, ingot_error_message(), expected,
                text);
    _fail(file, line);
}

void assert_survives_failed_allocations(Status (*work)(void *context), void *context) {
    size_t in_use = memory_in_use();
    for (long successes = 0;; successes++) {
        memory_fail_after(successes);
        Status status = work(context);
        bool injected = memory_fail_after(-1) < 0;
        assert_int_equal(memory_in_use(), in_use);
        check_status(status, injected ? INGOT_OUT_OF_MEMORY : INGOT_OK, "", __FILE__, __LINE__);
        if (!injected) return;
    }
}

/* Fontconfig keeps its settings for the life of the process, behind offsets that LeakSanitizer cannot follow.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:libfontconfig.so";
}
/* NOLINTEND(bugprone-reserved-identifier) */
