/* Where a call's URLs are kept. Each is exchanged for its printable form as it comes in, from an option or a
 * list, and back only by the reader that connects to it. So no message, result or file in between can hold a
 * password, whoever wrote it. */
#pragma once

#include "base/map.h"
#include "base/region.h"

typedef struct UrlVault {
    Map by_title, by_url;
    Region region;
    struct UrlVault *outer;
} UrlVault;

/* Takes a zeroed vault, which serves this thread until it is closed. */
void url_vault_open(UrlVault *vault);
void url_vault_close(UrlVault *vault);

/* Replaces a value that is a URL, or INPUT=URL, or a mistyped one. URLs that would look alike get " (2)",
 * " (3)" and so on. Without an open vault, nothing changes. */
Status url_conceal(const char **value);

/* The URL of this title; or else the text itself. It lasts as long as the vault. */
const char *url_reveal(const char *title);
