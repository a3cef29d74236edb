#include "../support/unit.h"

#include <symtop/memory.h>
#include <symtop/services.h>

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void assert_named(const char *cgroup, const char *root, const char *expected)
{
    char name[96];
    service_name(cgroup, root, name, sizeof name);
    assert_string_equal(name, expected);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void assert_named_by_file(const char *cgroup, const char *file, const char *text,
                                 const char *expected)
{
    char root[] = "/tmp/symtop-services-XXXXXX";
    assert_non_null(mkdtemp(root));
    char *path = mem_printf("%s/%s", root, file);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *out = fopen(path, "we");
    fputs(text, out);
    fclose(out);
    free(path);
    assert_named(cgroup, root, expected);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TEST(units_name_their_cgroups)
{
    assert_named("/", "", "/");
    assert_named("/system.slice/nginx.service", "", "nginx.service");
    assert_named("/system.slice/systemd-udevd.service/udev", "", "systemd-udevd.service");
    assert_named("/user.slice/user-1.slice/user@1.service/app.slice/my\\x2dapp.scope", "",
                 "my-app.scope");
    assert_named("/batch/nightly", "", "nightly");
}

TEST(containers_have_the_names_that_their_engines_keep)
{
    const char *docker = "var/lib/docker/containers/" ID "/config.v2.json";
    assert_named_by_file("/system.slice/docker-" ID ".scope", docker, "{\"Name\": \"/web\"}",
                         "web");
    assert_named_by_file("/docker/" ID, docker, "{\"Name\": ", "container 0123456789ab");
    assert_named_by_file("/machine.slice/libpod-" ID ".scope/container",
                         "var/lib/containers/storage/overlay-containers/containers.json",
                         "[{\"id\": \"1\"}, {\"id\": \"" ID "\", \"names\": [\"db\"]}]", "db");
    assert_named_by_file("/kubepods.slice/cri-containerd-" ID ".scope",
                         "var/log/containers/cart-7d9_shop_app-" ID ".log", "",
                         "shop/cart-7d9/app");
}

TEST(a_cgroup_is_within_whole_names_only)
{
    assert_true(cgroup_is_within("/a/b", "a/"));
    assert_true(cgroup_is_within("/a", "/"));
    assert_false(cgroup_is_within("/ab", "/a"));
    assert_false(cgroup_is_within("/a", "/a/b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_name_their_cgroups),
        cmocka_unit_test(containers_have_the_names_that_their_engines_keep),
        cmocka_unit_test(a_cgroup_is_within_whole_names_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
