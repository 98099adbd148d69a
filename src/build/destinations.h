/* What a command checks of a file that it is to write, before it starts on the work. */
#pragma once

#include "base/file_format.h"
#include "base/list.h"

/* Fails if `path`, which is to be written for the option `flag`, is among the files that the command's
 * options name, `used`. It may be there as the very same string, which is its own entry. */
Status destination_check_distinct(const Texts *used, const char *flag, const char *path);

/* The same, and the name must suit the format, and be writable. A NULL path passes. */
Status destination_check_name(const Texts *used, const char *flag, const char *path,
                              const FileFormat *format);

/* The same, and a file that is there must be one that may be replaced. */
Status destination_check(const Texts *used, const char *flag, const char *path, const FileFormat *format);
