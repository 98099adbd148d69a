/* The one rule on what may be replaced or removed. An input of the command never may. Any other file may if
 * Ingot wrote it and it is unchanged, if it holds nothing, or with --force.
 * Every write in file.h keeps the rule; ask beforehand only so that a refusal comes before the work. */
#pragma once

#include "base/map.h"
#include "base/region.h"

/* What one call allows. A thread without one has no inputs, and does not force. */
typedef struct OverwritePolicy {
    bool force;
    const char *how_to_force; /* for messages; NULL gives "add --force" */
    bool is_rehearsal;
    Map inputs, reproduced; /* by device and inode */
    Region region;
    struct OverwritePolicy *outer;
} OverwritePolicy;

/* Puts a policy in force on this thread, until it is lifted, which also frees it. */
void overwrite_impose(OverwritePolicy *policy);
void overwrite_lift(OverwritePolicy *policy);

/* Protects a file under all its names. One that does not exist is ignored. */
Status overwrite_note_input(const char *path);
bool overwrite_is_input(const char *path);

/* Fails, with the cause and the remedy, if there is a file at `path` that the rule keeps. */
Status overwrite_check(const char *path);

/* Removes a stale result, if there is one, by the same rule. */
Status overwrite_remove(const char *path);

/* In a rehearsal, writes change nothing, but fail where they would. A file that the rule keeps, and that such
 * a write would have given the same bytes, is noted as reproduced. */
void overwrite_rehearse(bool is_rehearsal);
bool overwrite_is_rehearsal(void);
Status overwrite_note_reproduced(const char *path);
bool overwrite_is_reproduced(const char *path);
