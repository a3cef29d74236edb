#include "inputs.h"

#include "stored_input.h"

#include <symtop/text.h>

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

static bool has_type(const char *path, mode_t type)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* Takes the path and the recording over. */
static void add_input(struct input_list *inputs, struct replay_input input)
{
    input.size = recording_size(input.held);
    if (inputs->all.count && has_type(input.path, S_IFREG)) {
        recording_close(input.held);
        input.held = NULL;
    }
    vec_push(&inputs->all, input);
}

static void skip(struct input_list *inputs, const char *path)
{
    inputs->skipped++;
    text_append(inputs->skipped_names, sizeof inputs->skipped_names, ", ", text_file_name(path));
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* An older version, or a table whose lines end in numbers as folded stacks do. */
static bool is_passed_over(const char *path)
{
    return fnmatch("*.old", path, 0) == 0 || fnmatch("*.json", path, FNM_CASEFOLD) == 0 ||
           !has_type(path, S_IFREG);
}

/* Dumps are often written in several formats, so folded stacks count only where there is no
 * perf.data. */
static void add_files(struct input_list *inputs, struct replay_input model,
                      struct dirent *const *entries, int count, bool of_perf, struct error *fault)
{
    for (int i = 0; i < count; i++) {
        struct replay_input input = model;
        struct error error;
        input.path = mem_printf("%s/%s", model.given, entries[i]->d_name);
        input.held = is_passed_over(input.path) ? NULL : recording_open(input.path, false, &error);
        if (input.held && recording_is_perf_data(input.held) == of_perf) {
            add_input(inputs, input);
            continue;
        }
        if (!input.held && !is_passed_over(input.path) && !*fault->text)
            *fault = error;
        skip(inputs, input.path);
        recording_close(input.held);
        free(input.path);
    }
}

static int add_folder(struct input_list *inputs, struct replay_input model, struct error *error)
{
    struct dirent **entries;
    int count = scandir(model.given, &entries, is_visible, alphasort);
    if (count < 0)
        return error_set(error, errno, "cannot read the folder %s: %m", model.given);
    struct input_list before = *inputs;
    struct error fault = {""};
    add_files(inputs, model, entries, count, true, &fault);
    if (inputs->all.count == before.all.count) {
        *inputs = before;
        add_files(inputs, model, entries, count, false, &fault);
    }
    while (count)
        free(entries[--count]);
    free(entries);
    if (inputs->all.count > before.all.count)
        return 0;
    return error_set(error, ENODATA, "the folder %s holds no recording%s%s", model.given,
                     *fault.text ? ": " : "; name one with -i", fault.text);
}

static int add_store(struct input_list *inputs, const struct replay_source *source,
                     bool is_baseline, struct error *error)
{
    struct replay_input input = {.given = source->store, .is_baseline = is_baseline, .size = 1};
    if (!(input.store = store_reader_open(source->store, error)))
        return -ENODATA;
    int result = stored_span(input.store, &source->slice, &input.span, error);
    vec_push(&inputs->all, input);
    return result;
}

int inputs_add(struct input_list *inputs, const struct replay_source *source, bool is_baseline,
               bool rereadable, struct error *error)
{
    if (source->store)
        return add_store(inputs, source, is_baseline, error);
    for (size_t i = 0; i < source->path_count; i++) {
        struct replay_input input = {.given = source->paths[i], .is_baseline = is_baseline};
        if (has_type(input.given, S_IFDIR)) {
            if (add_folder(inputs, input, error) < 0)
                return -ENODATA;
            continue;
        }
        if (!(input.held = recording_open(input.given, rereadable, error)))
            return -EBADMSG;
        input.path = mem_strdup(input.given);
        add_input(inputs, input);
    }
    return 0;
}

void inputs_free(struct input_list *inputs)
{
    vec_each (input, &inputs->all) {
        recording_close(input->held);
        store_reader_close(input->store);
        free(input->path);
    }
    vec_free(&inputs->all);
}

struct recording *input_open(struct replay_input *input, struct error *error)
{
    if (!input->held)
        return recording_open(input->path, false, error);
    return recording_rewind(input->held, error) < 0 ? NULL : input->held;
}

void input_close(const struct replay_input *input, struct recording *recording)
{
    if (recording != input->held)
        recording_close(recording);
}
