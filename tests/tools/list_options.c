/* Prints the option table, an option a line: section, letter, name, value, subcommands, help. */
#include "../../src/cli/options.h"

int main(void)
{
    const char *section = "";
    for (const struct option_entry *option = option_table; option < option_table + option_count;
         option++) {
        if (option->section)
            section = option->section;
        printf("%s\t%.1s\t%s\t%s\t", section, &option->letter, option->name ? option->name : "",
               option->value ? option->value : "");
        for (enum subcommand subcommand = TOP; subcommand <= HISTORY; subcommand <<= 1)
            if (option->subcommands & subcommand)
                printf("%s ", subcommand_name(subcommand));
        printf("\t%s\n", option->help);
    }
}
