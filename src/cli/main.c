#include "commands.h"
#include "option_warnings.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#define LARGE_BLOCK (128 * 1024)

static int fail(int result, const struct error *error)
{
    message("%s", error->text);
    return result == -EINVAL ? STATUS_USAGE : STATUS_FAILURE;
}

static int dispatch(struct options *options, struct error *error)
{
    if (options->wants_help) {
        print_help(options->subcommand, stdout);
        return STATUS_OK;
    }
    if (options->wants_version) {
        puts("symtop " SYMTOP_VERSION);
        return STATUS_OK;
    }
    if (options->subcommand == LIST)
        return run_list(options);

    struct ui *ui = NULL;
    int result = options_complete(options, error);
    if (result == 0 && options->live.consumer == CONSUMER_SCREEN)
        result = ui_new(&options->view, &ui, error);
    if (result < 0)
        return fail(result, error);
    warn_of_options_without_effect(options);
    /* The screen shows these itself. */
    for (size_t i = 0; !ui && config_warning(options->view.config, i); i++)
        message("%s", config_warning(options->view.config, i));
    int status = options->subcommand == DAEMON   ? run_daemon(options)
                 : options->subcommand & READING ? run_report(options, ui)
                                                 : run_live(options, ui);
    ui_free(ui);
    return status;
}

/* Otherwise a counter or a recording could become stderr. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

int main(int argc, char **argv)
{
    struct options options;
    struct error error;
    struct config *config = NULL;
    occupy_standard_descriptors();
    /* Left alone, glibc raises this threshold, and the large arrays that the history grows and
     * frees then stay behind as holes in each thread's heap. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    int result = options_init(&options, &argc, &argv, &error);
    if (result == 0) {
        options.view.config = config = config_load(options_apply_default, &options);
        result = options_parse(&options, argc, argv, &error);
    }
    int status = result < 0 ? fail(result, &error) : dispatch(&options, &error);
    if (result == -EINVAL)
        message("see `symtop %s --help`", subcommand_name(options.subcommand));
    config_free(config);
    options_release(&options);
    return status;
}
