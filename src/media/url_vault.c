#include "media/url_vault.h"

#include <ctype.h>
#include <string.h>

#include "base/url.h"

typedef struct KeptUrl {
    const char *url, *title;
    int namesakes; /* later URLs that would have had this title */
} KeptUrl;

static _Thread_local UrlVault *open_vault;

void url_vault_open(UrlVault *vault) {
    vault->outer = open_vault;
    open_vault = vault;
}

void url_vault_close(UrlVault *vault) {
    open_vault = vault->outer;
    map_free(&vault->by_title);
    map_free(&vault->by_url);
    region_free(&vault->region);
}

/* Without what a paste leaves at its end, and with its scheme in lower case. NULL if memory runs out. */
static char *tidied(const char *typed, Region *region) {
    size_t length = strlen(typed);
    while (length && isspace((unsigned char)typed[length - 1]))
        length--;
    char *url = region_string(region, typed, length);
    for (char *letter = url; url && url_is_well_formed(typed) && *letter != ':'; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return url;
}

static Status keep(UrlVault *vault, const char *url, const KeptUrl **kept) {
    if ((*kept = map_get(&vault->by_url, url))) return INGOT_OK;
    size_t capacity = url_redacted_capacity(strlen(url));
    char *title = region_alloc(&vault->region, capacity, 1);
    KeptUrl *added = REGION_NEW(&vault->region, KeptUrl, 1);
    TRY_ALLOC(title && added);
    url_redact_value(url, title, capacity);
    KeptUrl *first = map_get(&vault->by_title, title);
    if (first) TRY_ALLOC(title = region_format(&vault->region, "%s (%d)", title, 1 + ++first->namesakes));
    *added = (KeptUrl){url, title};
    *kept = added;
    TRY(map_put(&vault->by_title, title, added));
    return map_put(&vault->by_url, url, added);
}

Status url_conceal(const char **value) {
    const char *typed = open_vault ? url_find(*value) : NULL;
    if (!typed) return INGOT_OK;
    const char *url = tidied(typed, &open_vault->region), *label = *value + strspn(*value, " \t\r\n");
    TRY_ALLOC(url);
    const KeptUrl *kept;
    TRY(keep(open_vault, url, &kept));
    TRY_ALLOC(*value =
                  region_format(&open_vault->region, "%.*s%s", (int)(typed - label), label, kept->title));
    return INGOT_OK;
}

const char *url_reveal(const char *title) {
    const KeptUrl *kept = open_vault ? map_get(&open_vault->by_title, title) : NULL;
    return kept && url_is_well_formed(title) ? kept->url : title;
}
