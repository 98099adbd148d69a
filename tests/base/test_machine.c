/* The cores and the cache that a process is granted, under a mock of the files that say so. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/os/machine.h"
#include "support.h"

typedef struct MockFile {
    const char *path, *text;
} MockFile;

static void write_mock(const char *root, const MockFile *mock) {
    char path[256];
    snprintf(path, sizeof path, "%s%s", root, mock->path);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(mock->text, file);
    assert_int_equal(fclose(file), 0);
}

static void remove_mock(const char *root, const MockFile *mock) {
    char path[256];
    snprintf(path, sizeof path, "%s%s", root, mock->path);
    while (strlen(path) >= strlen(root) && remove(path) == 0)
        *strrchr(path, '/') = '\0';
}

/* Of eight. The files end with one that has no path. */
static int64_t cores_with(const MockFile *files) {
    char root[] = "/tmp/ingot-cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (const MockFile *file = files; file->path; file++)
        write_mock(root, file);
    int64_t cores = machine_cores_within_cgroups(8, root);
    for (const MockFile *file = files; file->path; file++)
        remove_mock(root, file);
    return cores;
}

#define CORES_WITH(...) cores_with((MockFile[]){__VA_ARGS__, {0}})

static void a_quota_limits_the_cores(void **state) {
    (void)state;
    const MockFile unified = {"/proc/self/cgroup", "0::/pod/app\n"};
    assert_int_equal(CORES_WITH(unified, {"/sys/fs/cgroup/pod/app/cpu.max", "100000 100000\n"}), 1);
    assert_int_equal(CORES_WITH(unified, {"/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"}), 8);
    assert_int_equal(CORES_WITH(unified, {"/sys/fs/cgroup/pod/app/cpu.max", "400000 100000\n"},
                                {"/sys/fs/cgroup/pod/cpu.max", "150000 100000\n"}),
                     2);
    /* A container sees its own group at the root, whatever its path on the host. */
    assert_int_equal(CORES_WITH({"/proc/self/cgroup", "4:memory:/a\n3:cpu,cpuacct:/docker/abc\n"},
                                {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                                {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}),
                     1);
}

static void cores_share_their_cache(void **state) {
    (void)state;
    const MockFile files[] = {{"/cache/index2/level", "2\n"},
                              {"/cache/index2/size", "1024K\n"},
                              {"/cache/index2/shared_cpu_map", "00000003,0000000c\n"}};
    char root[] = "/tmp/ingot-core-XXXXXX";
    assert_non_null(mkdtemp(root));
    const size_t kib[] = {0, 1024, 256}; /* as each file appears */
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_mock(root, &files[i]);
        assert_int_equal(machine_l2_bytes_in(root), kib[i] << 10);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++)
        remove_mock(root, &files[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_quota_limits_the_cores),
                                       cmocka_unit_test(cores_share_their_cache)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
