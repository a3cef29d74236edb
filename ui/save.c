#include "save.h"

#include <symtop/pending_output.h>
#include <symtop/text.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

struct save_job {
    struct save_job *next; /* waits for this one, which may write the same file */
    struct engine *engine;
    struct query_job *job; /* for its copy of the query */
    struct table_style style;
    char *path;
    pthread_t thread;
    bool has_thread;
    int result;
    char *outcome;
    atomic_bool has_ended;
};

static char *expand_home(const char *typed)
{
    const char *home = getenv("HOME");
    char *copy = mem_strdup(typed);
    const char *path = text_trim(copy);
    char *expanded =
        home && strncmp(path, "~/", 2) == 0 ? mem_printf("%s%s", home, path + 1) : mem_strdup(path);
    free(copy);
    return expanded;
}

static void end_save(struct save_job *save, int result, char *outcome)
{
    save->result = result;
    save->outcome = outcome;
    pending_output_end(save->path);
    save->has_ended = true;
}

static void *write_selection(void *argument)
{
    struct save_job *save = argument;
    struct error error;
    int result = engine_save(save->engine, &save->job->query, &save->style, save->path, &error);
    char *place = result < 0 ? NULL : realpath(save->path, NULL);
    end_save(save, result,
             result < 0 ? mem_strdup(error.text)
                        : mem_printf("Saved %s", place ? place : save->path));
    free(place);
    return NULL;
}

static void start_save(struct save_job *save)
{
    int result = thread_start(&save->thread, "symtop-save", write_selection, save);
    save->has_thread = result == 0;
    if (result < 0)
        end_save(save, result,
                 mem_printf("cannot start a thread to save with: %s; raise ulimit -u",
                            strerror(-result)));
}

static void queue_save(struct ui *ui, const char *path)
{
    struct query query = ui_query(ui);
    struct save_job **last = &ui->save;
    while (*last)
        last = &(*last)->next;
    *last = mem_zalloc(1, sizeof **last);
    **last = (struct save_job){.engine = ui->engine,
                               .job = query_job_new(&query, &ui->selection),
                               .style = ui->style,
                               .path = mem_strdup(path)};
    pending_output_begin((*last)->path);
    if (*last == ui->save)
        start_save(*last);
    ui_say(ui, "Saving %s…", path);
}

/* Waits for the first save, and starts the next. Returns its result; the outcome is to be freed. */
static int await_save(struct ui *ui, char **outcome)
{
    struct save_job *save = ui->save;
    if (save->has_thread)
        pthread_join(save->thread, NULL);
    int result = save->result;
    *outcome = save->outcome;
    ui->save = save->next;
    if (ui->save)
        start_save(ui->save);
    query_job_free(save->job);
    free(save->path);
    free(save);
    return result;
}

bool save_poll(struct ui *ui)
{
    if (!ui->save || !ui->save->has_ended)
        return false;
    char *outcome;
    await_save(ui, &outcome);
    ui_report(ui, outcome);
    free(outcome);
    return true;
}

int save_finish(struct ui *ui, struct error *error)
{
    int failure = 0;
    while (ui->save) {
        if (!ui->save->has_ended)
            message("still saving %s", ui->save->path);
        char *outcome;
        int result = await_save(ui, &outcome);
        /* -EINVAL would pass for a mistake on the command line. */
        if (result < 0 && !failure)
            failure = error_set(error, EIO, "%s", outcome);
        else
            message("%s", outcome);
        free(outcome);
    }
    return failure;
}

static bool will_exist(const struct ui *ui, const char *path)
{
    for (const struct save_job *save = ui->save; save; save = save->next)
        if (strcmp(save->path, path) == 0)
            return true;
    return lstat(path, &(struct stat){0}) == 0;
}

static bool accept_path(struct ui *ui, const char *typed)
{
    char *path = expand_home(typed);
    struct error error;
    bool is_queued = false;
    if (engine_check_save(path, &error) < 0) {
        ui_say(ui, "%s", error.text);
    } else if (ui->prompt.attempts == 1 && will_exist(ui, path)) {
        ui_say(ui, "%s exists; Enter again replaces it.", path);
    } else {
        queue_save(ui, path);
        is_queued = true;
    }
    free(path);
    return is_queued;
}

void command_save(struct ui *ui, enum action action __attribute__((unused)))
{
    static const struct prompt_type prompt = {"save as", ".svg .folded .txt .json .pb.gz .data",
                                              NULL, accept_path};
    time_t now = time(NULL);
    prompt_open(&ui->prompt, &prompt, "");
    strftime(ui->prompt.placeholder, sizeof ui->prompt.placeholder, "symtop-%Y%m%d-%H%M%S.svg",
             localtime_r(&now, &(struct tm){0}));
}
