/* What a run's sources are called among its results. Names differ from each other, follow the sources' paths,
 * and are the same whenever the sources are. */
#pragma once

#include "base/map.h"
#include "media/source.h"

typedef struct RunSource {
    const char *path;
    const char *folder; /* that was given, and in which it was found; or NULL */
    SourceKind kind;

    const char *name; /* its path within that folder or, where names would clash, from further up: a/1.jpg */
    const char *stem; /* the same without the ending, unless only that tells it from another */
} RunSource;

typedef LIST(RunSource) RunSources;

/* Sets `name` and `stem`, which lie in `region`. Only URLs, and a file that is given twice, still share them.
 */
Status sources_name(RunSources *sources, Region *region);

/* Hands out names, each once. A zeroed one has none taken. */
typedef struct NameDispenser {
    Map taken; /* the last number that was tried after each */
} NameDispenser;

typedef bool (*NameTest)(const char *name, const void *context);

/* `stem` and `ending`, with -2, -3 and so on between them until the name is new and, if there is an `avoids`,
 * not one that it avoids. */
Status name_dispense(NameDispenser *dispenser, const char *stem, const char *ending, NameTest avoids,
                     const void *context, Region *region, const char **name);
void name_dispenser_free(NameDispenser *dispenser);
