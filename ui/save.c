#include "commands.h"

#include <symtop/text.h>

#include <string.h>
#include <sys/stat.h>
#include <time.h>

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

static bool write_selection(struct ui *ui, const char *path)
{
    struct query query = ui_query(ui);
    struct error error;
    ui_say(ui, "Saving %s…", path);
    ui_draw(ui);
    if (engine_save(ui->engine, &query, &ui->style, path, &error) < 0) {
        ui_say(ui, "%s", error.text);
        return false;
    }
    char *place = realpath(path, NULL), *text = mem_printf("Saved %s", place ? place : path);
    ui_report(ui, text);
    free(text);
    free(place);
    return true;
}

static bool save(struct ui *ui, const char *typed)
{
    char *path = expand_home(typed);
    bool saved = false;
    if (ui->prompt.attempts == 1 && lstat(path, &(struct stat){0}) == 0)
        ui_say(ui, "%s exists; Enter again replaces it.", path);
    else
        saved = write_selection(ui, path);
    free(path);
    return saved;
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
