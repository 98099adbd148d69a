/* What this process has to work with: processor, instruction sets, cores and memory. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

/* In order of preference. */
typedef enum Isa {
    ISA_PORTABLE,
    ISA_AVX2,
    ISA_AVXVNNI,
    ISA_AVX512,
    ISA_AVX512VNNI,
    ISA_NEON,
    ISA_NEONDOT,
    ISA_COUNT
} Isa;

typedef struct Machine {
    char cpu_name[64];
    bool has_isa[ISA_COUNT];
    bool has_spare_adders; /* vector additions do not take a multiplier's turn */
    size_t l2_bytes;       /* of one core */
    size_t memory_bytes;   /* the machine's, or the cgroup's limit if that is lower */
} Machine;

const Machine *machine(void);

/* How many threads can run at once, by affinity and the cgroup's quota. */
int machine_granted_cores(void);

/* Just the quota's part in that. Tests put a mock of /proc and /sys under `root`, which is otherwise "". */
int64_t machine_cores_within_cgroups(int64_t cores, const char *root);

/* One core's share of its L2 cache, by the core's `folder` in /sys; 0 if that does not say. */
size_t machine_l2_bytes_in(const char *folder);

const char *isa_name(Isa isa);

/* The best instruction set, or the one that INGOT_ISA names; an error if the processor lacks that one. */
Status isa_select(Isa *isa);
