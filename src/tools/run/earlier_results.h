/* What a run does about the files that are already where its results go. It checks them all before it writes
 * any, so that a refusal leaves nothing half done.
 *
 * Results that were copied, or that an older release wrote, have no stamp. Such a file is only *doubted*: a
 * rehearsal, which writes nothing, shows whether the run would give the very same bytes. */
#pragma once

#include "tools/run/run.h"

/* Protects a file that the run reads. */
Status run_note_input(RunSession *run, const char *path);

/* Fails if the run may not replace or remove the file, or else adds it to run->doubted. */
Status run_check_earlier(RunSession *run, const char *path);

/* Calls `rehearse` with a silent copy of the session if there are doubts, and fails if one remains. */
Status run_settle_doubts(RunSession *run, Status (*rehearse)(RunSession *rehearsal, void *context),
                         void *context);

/* Both take the files in `folder` that `is_result` accepts, all of which a run supersedes however few it
 * writes. The folder need not exist. */
Status run_check_earlier_in(RunSession *run, const char *folder, bool (*is_result)(const char *name));
Status remove_earlier_in(const char *folder, bool (*is_result)(const char *name));

/* Drops, from the files that were found in a folder, the drawings that an earlier run has left in
 * `draw_folder`; unless the folder holds nothing else. */
void leave_out_drawings(const char *draw_folder, const char *folder, Texts *found);

/* The same question for one file. */
bool is_earlier_drawing(const char *draw_folder, const char *path);
