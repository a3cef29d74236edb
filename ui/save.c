#include "save.h"

#include <symtop/text.h>
#include <symtop/thread_start.h>

#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

struct save_job {
    struct engine *engine;
    struct query_job *job; /* for its copy of the query */
    struct table_style style;
    char *path;
    pthread_t thread;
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

static void *write_selection(void *argument)
{
    struct save_job *saving = argument;
    struct error error;
    if (engine_save(saving->engine, &saving->job->query, &saving->style, saving->path, &error) <
        0) {
        saving->outcome = mem_strdup(error.text);
    } else {
        char *place = realpath(saving->path, NULL);
        saving->outcome = mem_printf("Saved %s", place ? place : saving->path);
        free(place);
    }
    saving->has_ended = true;
    return NULL;
}

static void drop_saving(struct ui *ui)
{
    query_job_free(ui->save->job);
    free(ui->save->path);
    free(ui->save->outcome);
    free(ui->save);
    ui->save = NULL;
}

static bool start_saving(struct ui *ui, const char *path)
{
    struct query query = ui_query(ui);
    ui->save = mem_zalloc(1, sizeof *ui->save);
    *ui->save = (struct save_job){.engine = ui->engine,
                                  .job = query_job_new(&query, &ui->selection),
                                  .style = ui->style,
                                  .path = mem_strdup(path)};
    int result = thread_start(&ui->save->thread, "symtop-save", write_selection, ui->save);
    if (result < 0) {
        drop_saving(ui);
        ui_say(ui, "cannot start a thread to save with: %s; raise ulimit -u", strerror(-result));
    } else {
        ui_say(ui, "Saving %s…", path);
    }
    return result == 0;
}

static void await_saving(struct ui *ui)
{
    pthread_join(ui->save->thread, NULL);
    ui_report(ui, ui->save->outcome);
    drop_saving(ui);
}

bool save_poll(struct ui *ui)
{
    bool has_ended = ui->save && ui->save->has_ended;
    if (has_ended)
        await_saving(ui);
    return has_ended;
}

void save_finish(struct ui *ui)
{
    if (!ui->save)
        return;
    if (!ui->save->has_ended)
        message("still saving %s", ui->save->path);
    pthread_join(ui->save->thread, NULL);
    message("%s", ui->save->outcome);
    drop_saving(ui);
}

static bool save(struct ui *ui, const char *typed)
{
    /* The earlier save may be to the same file. */
    if (ui->save)
        await_saving(ui);
    char *path = expand_home(typed);
    struct error error;
    bool has_started = false;
    if (engine_check_save(path, &error) < 0)
        ui_say(ui, "%s", error.text);
    else if (ui->prompt.attempts == 1 && lstat(path, &(struct stat){0}) == 0)
        ui_say(ui, "%s exists; Enter again replaces it.", path);
    else
        has_started = start_saving(ui, path);
    free(path);
    return has_started;
}

void command_save(struct ui *ui, enum action action __attribute__((unused)))
{
    static const struct prompt_type prompt = {"save as", ".svg .folded .txt .json .pb.gz .data",
                                              NULL, save};
    time_t now = time(NULL);
    prompt_open(&ui->prompt, &prompt, "");
    strftime(ui->prompt.placeholder, sizeof ui->prompt.placeholder, "symtop-%Y%m%d-%H%M%S.svg",
             localtime_r(&now, &(struct tm){0}));
}
