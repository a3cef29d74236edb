#include "options.h"

#define HELP_COLUMN 28

static void print_option(const struct option_entry *option, FILE *out)
{
    int width = option->letter ? fprintf(out, "  -%c%s", option->letter, option->name ? ", " : "")
                               : fprintf(out, "      ");
    if (option->name)
        width += fprintf(out, "--%s", option->name);
    if (option->value)
        width += fprintf(out, "%s%s", option_value_kind(option) == VALUE_OPTIONAL ? "" : " ",
                         option->value);
    if (width > HELP_COLUMN - 2) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", option->help);
}

void print_help(enum subcommand subcommand, FILE *out)
{
    fprintf(out,
            "Usage: symtop [top] [OPTIONS] [-- COMMAND...]    the live screen\n"
            "       symtop record [OPTIONS] [-- COMMAND...]   no screen; writes -o (symtop.data)\n"
            "       symtop report [OPTIONS] [-i FILE]         the screen over a recording; -o "
            "converts\n"
            "       symtop diff [OPTIONS] BEFORE AFTER        what changed between recordings or "
            "times\n"
            "       symtop daemon [OPTIONS]                   always on; samples into a store\n"
            "       symtop history [OPTIONS]                  the screen over that store\n"
            "       symtop list [TEXT]                        the events this machine can sample\n"
            "\n"
            "These are the options of `symtop %s`; each command has its own --help.\n",
            subcommand_name(subcommand));
    const char *section = NULL;
    for (size_t i = 0; i < option_count; i++) {
        const struct option_entry *option = &option_table[i];
        if (option->section)
            section = option->section;
        if (!(option->subcommands & subcommand))
            continue;
        if (section)
            fprintf(out, "\n%s:\n", section);
        section = NULL;
        print_option(option, out);
    }
    if (subcommand != LIST)
        fputs("\nTIME is seconds, or a number with ms, s, m, h or d. SIZE takes K, M or G.\n", out);
    if (subcommand & READING)
        fputs("WHEN is " WHEN_EXAMPLES ".\n", out);
    if (subcommand & SAMPLING)
        fputs("With no target, symtop samples the whole machine if it may, else your own "
              "processes.\n",
              out);
}
