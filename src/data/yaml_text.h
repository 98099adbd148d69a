/* YAML from strangers. */
#pragma once

#include <yaml.h>

#include "base/status.h"

/* Parses the first document, which may not be nested more than 32 deep. Delete it if this succeeds. */
Status yaml_text_load(const char *text, yaml_document_t *document);
