#include <symtop/services.h>

#include <symtop/memory.h>
#include <symtop/small_file.h>
#include <symtop/text.h>

#include <glob.h>
#include <jansson.h>
#include <string.h>

#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12

bool procfs_cgroup(int32_t pid, char *path, size_t size)
{
    static const char *const hierarchies[] = {"\n0::", ":name=systemd:", "perf_event:"};
    char text[4096] = "\n";
    if (small_file_read(text + 1, sizeof text - 1, "/proc/%d/cgroup", pid) <= 0)
        return false;
    text_copy(path, size, "/");
    for (size_t i = 0; i < COUNT_OF(hierarchies) && strcmp(path, "/") == 0; i++) {
        const char *at = strstr(text, hierarchies[i]);
        if (!at)
            continue;
        at += strlen(hierarchies[i]);
        text_copy(path, MIN(size, strcspn(at, "\n") + 1), at);
    }
    /* A process that has exited may outlast its cgroup. */
    char *mark = strstr(path, " (deleted)");
    if (mark)
        *mark = '\0';
    return true;
}

bool cgroup_is_within(const char *cgroup, const char *ancestor)
{
    cgroup += strspn(cgroup, "/");
    ancestor += strspn(ancestor, "/");
    size_t length = strlen(ancestor);
    while (length && ancestor[length - 1] == '/')
        length--;
    return !length || (strncmp(cgroup, ancestor, length) == 0 && strchr("/", cgroup[length]));
}

static bool find_container_id(const char *cgroup, char id[CONTAINER_ID_LENGTH + 1])
{
    *id = '\0';
    for (const char *at = cgroup; *at;) {
        size_t length = strspn(at, "0123456789abcdef");
        if (length == CONTAINER_ID_LENGTH)
            text_copy(id, CONTAINER_ID_LENGTH + 1, at);
        at += MAX(length, 1);
    }
    return *id;
}

static json_t *load_json(char *path)
{
    json_t *document = json_load_file(path, 0, NULL);
    free(path);
    return document;
}

static void name_in_docker(const char *root, const char *id, char *name, size_t size)
{
    json_t *config =
        load_json(mem_printf("%s/var/lib/docker/containers/%s/config.v2.json", root, id));
    const char *found = json_string_value(json_object_get(config, "Name"));
    if (found)
        text_copy(name, size, found + (*found == '/'));
    json_decref(config);
}

static void name_in_podman(const char *root, const char *id, char *name, size_t size)
{
    json_t *list = load_json(
        mem_printf("%s/var/lib/containers/storage/overlay-containers/containers.json", root));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *container = json_array_get(list, i);
        const char *its_id = json_string_value(json_object_get(container, "id"));
        const char *found =
            json_string_value(json_array_get(json_object_get(container, "names"), 0));
        if (its_id && found && strcmp(its_id, id) == 0)
            text_copy(name, size, found);
    }
    json_decref(list);
}

/* The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log. */
static void name_in_kubernetes(const char *root, const char *id, char *name, size_t size)
{
    char *pattern = mem_printf("%s/var/log/containers/*_*_*-%s.log", root, id);
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0) {
        char *rest = strrchr(found.gl_pathv[0], '/') + 1;
        *strrchr(rest, '-') = '\0';
        const char *pod = strsep(&rest, "_"), *namespace = strsep(&rest, "_");
        snprintf(name, size, "%s/%s/%s", namespace, pod, rest);
    }
    globfree(&found);
    free(pattern);
}

static void name_container(const char *root, const char *id, char *name, size_t size)
{
    static void (*const finders[])(const char *, const char *, char *,
                                   size_t) = {name_in_docker, name_in_kubernetes, name_in_podman};
    *name = '\0';
    for (size_t i = 0; i < COUNT_OF(finders) && !*name; i++)
        finders[i](root, id, name, size);
    if (!*name)
        snprintf(name, size, "container %.*s", SHORT_ID_LENGTH, id);
}

/* systemd writes a dash within a name as \x2d. */
static void unescape_dashes(char *name)
{
    for (char *at = name; (at = strstr(at, "\\x2d"));) {
        *at++ = '-';
        memmove(at, at + 3, strlen(at + 3) + 1);
    }
}

void service_name(const char *cgroup, const char *root, char *name, size_t size)
{
    char id[CONTAINER_ID_LENGTH + 1];
    if (find_container_id(cgroup, id)) {
        name_container(root, id, name, size);
        return;
    }
    /* A unit may have cgroups of its own below it. */
    char *copy = mem_strdup(cgroup), *rest = copy;
    const char *unit = NULL, *last = cgroup;
    for (const char *part; (part = strsep(&rest, "/"));) {
        const char *ending = strrchr(part, '.');
        if (ending && (strcmp(ending, ".service") == 0 || strcmp(ending, ".scope") == 0))
            unit = part;
        last = *part ? part : last;
    }
    text_copy(name, size, unit ? unit : last);
    unescape_dashes(name);
    free(copy);
}
