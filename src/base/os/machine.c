#include "base/os/machine.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/memory.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

typedef struct SystemLine {
    char text[128];
} SystemLine;

/* The first line of a small system file; empty if there is none. */
static SystemLine read_line(const char *folder, const char *name) {
    char path[PATH_MAX + 64];
    SystemLine line = {""};
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return line;
    if (!fgets(line.text, sizeof line.text, file)) line.text[0] = '\0';
    fclose(file);
    return line;
}

/* Reads up to two leading numbers. Those that are absent, or "max", come back as 0. */
static void read_numbers(const char *folder, const char *name, int64_t numbers[2]) {
    SystemLine line = read_line(folder, name);
    char *rest;
    numbers[0] = strtoll(line.text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

/* The limits of one cgroup folder, in either version of the interface; 0 or less for none. */

static int64_t core_quota(const char *folder) {
    int64_t quota[2], period[2];
    read_numbers(folder, "cpu.max", quota);
    if (quota[0] <= 0) {
        read_numbers(folder, "cpu.cfs_quota_us", quota);
        read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? divide_up(quota[0], quota[1]) : 0;
}

static int64_t memory_quota(const char *folder) {
    int64_t limit[2];
    read_numbers(folder, "memory.max", limit);
    if (limit[0] <= 0) read_numbers(folder, "memory.limit_in_bytes", limit);
    return limit[0];
}

/* Lowers `available` to the tightest limit on any of this process's cgroups and their ancestors. */
static int64_t within_cgroups(int64_t available, int64_t (*quota)(const char *folder), const char *prefix) {
    char line[PATH_MAX - 32], folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/proc/self/cgroup", prefix);
    FILE *file = fopen(folder, "re");
    if (!file) return available;
    while (fgets(line, sizeof line, file)) { /* id:controllers:path */
        char *controllers = strchr(line, ':'), *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path) continue;
        path[strcspn(path, "\n")] = '\0';
        int root = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%.*s", prefix, (int)(path - controllers),
                            controllers);
        snprintf(folder + root, sizeof folder - (size_t)root, "%s", path + 1);
        for (char *slash = folder + strlen(folder); slash; slash = strrchr(folder + root, '/')) {
            *slash = '\0';
            int64_t limit = quota(folder);
            if (limit > 0) available = min64(available, limit);
        }
    }
    fclose(file);
    return available;
}

int64_t machine_cores_within_cgroups(int64_t cores, const char *root) {
    return within_cgroups(cores, core_quota, root);
}

int machine_granted_cores(void) {
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                        : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)machine_cores_within_cgroups(max64(cores, 1), "");
}

/* The first two entries are the L1 caches. Small Arm cores share their L2, and a hexadecimal mask says with
 * which others. */
size_t machine_l2_bytes_in(const char *folder) {
    int64_t level[2], kib[2];
    read_numbers(folder, "cache/index2/level", level);
    read_numbers(folder, "cache/index2/size", kib);
    SystemLine mask = read_line(folder, "cache/index2/shared_cpu_map");
    int64_t sharers = 0;
    for (const char *digit = mask.text; *digit; digit++)
        sharers += __builtin_popcountl(strtoul((char[]){*digit, '\0'}, NULL, 16));
    return level[0] == 2 && kib[0] > 0 ? (size_t)(kib[0] * 1024 / max64(sharers, 1)) : 0;
}

static Machine detected = {
    .cpu_name = "unknown processor", .has_isa[ISA_PORTABLE] = true, .l2_bytes = 512 << 10};

#ifdef __x86_64__
static void detect_processor(void) {
    unsigned brand[13] = {0};
    for (size_t i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + (unsigned)i, &brand[4 * i], &brand[4 * i + 1], &brand[4 * i + 2],
                    &brand[4 * i + 3]);
    const char *name = (const char *)brand + strspn((const char *)brand, " ");
    int length = (int)strlen(name);
    while (length > 0 && name[length - 1] == ' ')
        length--;
    /* Virtual machines often give many generations one brand name, so the model number is part of ours. */
    unsigned signature = 0, unused;
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    unsigned family = (signature >> 8 & 15) + (signature >> 20 & 255),
             model = (signature >> 4 & 15) | (signature >> 12 & 240);
    snprintf(detected.cpu_name, sizeof detected.cpu_name, "%.*s (%u/%u)", (int)min64(length, 48), name,
             family, model);

    __builtin_cpu_init();
    detected.has_spare_adders = __builtin_cpu_is("amd");
    detected.has_isa[ISA_AVX2] = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    detected.has_isa[ISA_AVX512] = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                                   __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    detected.has_isa[ISA_AVX512VNNI] = detected.has_isa[ISA_AVX512] && __builtin_cpu_supports("avx512vnni");
    unsigned extensions = 0; /* not every compiler knows this one by name */
    __get_cpuid_count(7, 1, &extensions, &unused, &unused, &unused);
    detected.has_isa[ISA_AVXVNNI] = detected.has_isa[ISA_AVX2] && (extensions >> 4 & 1);
}
#elif defined(__aarch64__)
/* The main ID register holds a designer's number and a part number, but no name. */
static void name_arm_core(uint64_t id) {
    static const struct {
        unsigned part;
        const char *name;
    } cores[] = {{0xd03, "Cortex-A53"},  {0xd05, "Cortex-A55"},   {0xd07, "Cortex-A57"},
                 {0xd08, "Cortex-A72"},  {0xd09, "Cortex-A73"},   {0xd0b, "Cortex-A76"},
                 {0xd41, "Cortex-A78"},  {0xd42, "Cortex-A78AE"}, {0xd0c, "Neoverse N1"},
                 {0xd49, "Neoverse N2"}, {0xd40, "Neoverse V1"},  {0xd4f, "Neoverse V2"}};
    unsigned designer = id >> 24 & 0xff, part = id >> 4 & 0xfff;
    const char *name = "processor";
    for (size_t i = 0; designer == 'A' && i < COUNT_OF(cores); i++)
        if (cores[i].part == part) name = cores[i].name;
    snprintf(detected.cpu_name, sizeof detected.cpu_name, "Arm %s (%#x/%#x)", name, designer, part);
}

/* Where cores differ, the last is usually a large one. Asking the core that we happen to be on would give
 * another answer each time, so that is only for systems without /sys. */
static void detect_processor(void) {
    char folder[64];
    snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    unsigned long features = getauxval(AT_HWCAP);
    uint64_t id = strtoull(read_line(folder, "regs/identification/midr_el1").text, NULL, 16);
    if (!id && features & HWCAP_CPUID) __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    name_arm_core(id);
    size_t l2_bytes = machine_l2_bytes_in(folder);
    if (l2_bytes > 0) detected.l2_bytes = l2_bytes;
    detected.has_isa[ISA_NEON] = features & HWCAP_ASIMD;
    detected.has_isa[ISA_NEONDOT] = features & HWCAP_ASIMDDP;
}
#else
static void detect_processor(void) {
}
#endif

static void detect(void) {
    detect_processor();
#ifdef _SC_LEVEL2_CACHE_SIZE
    long l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (l2_bytes > 0) detected.l2_bytes = (size_t)l2_bytes;
#endif
    detected.memory_bytes =
        (size_t)within_cgroups((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), memory_quota, "");
}

const Machine *machine(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect);
    return &detected;
}

size_t system_memory_bytes(void) {
    return machine()->memory_bytes;
}

void system_advise_huge_pages(void *block, size_t bytes) {
    madvise(block, bytes, MADV_HUGEPAGE); /* only advice, so a refusal is no failure */
}

const char *isa_name(Isa isa) {
    static const char *const names[ISA_COUNT] = {"portable",   "avx2", "avxvnni", "avx512",
                                                 "avx512vnni", "neon", "neondot"};
    return names[isa];
}

Status isa_select(Isa *isa) {
    const char *forced = getenv("INGOT_ISA");
    for (int i = ISA_COUNT - 1; i >= 0; i--) {
        bool wanted = forced && *forced ? strcasecmp(forced, isa_name((Isa)i)) == 0 : machine()->has_isa[i];
        if (!wanted) continue;
        if (!machine()->has_isa[i])
            return FAIL(INGOT_UNSUPPORTED, "INGOT_ISA is %s, which this processor lacks; unset it", forced);
        *isa = (Isa)i;
        return INGOT_OK;
    }
    return FAIL(INGOT_BAD_OPTION,
                "INGOT_ISA is '%s'; it must be avx512vnni, avx512, avxvnni, avx2, neondot, neon or portable",
                forced);
}
