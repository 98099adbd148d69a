/* What every C test includes. */
#pragma once

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/status.h"

#define assert_ok(call) check_status(call, INGOT_OK, "", __FILE__, __LINE__)

/* The call fails with this status, and its message contains `text`. */
#define assert_fails(call, status, text) check_status(call, status, text, __FILE__, __LINE__)

void check_status(Status actual, Status expected, const char *text, const char *file, int line);

/* Runs `work` once for each allocation that it makes, failing that one, and checks that nothing leaks. */
void assert_survives_failed_allocations(Status (*work)(void *context), void *context);
