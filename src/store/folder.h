/* The store's folder. Its files are numbered in the order of their making, whatever the clock does:
 * 00000042-20261224T1405Z.db. */
#ifndef STORE_FOLDER_H
#define STORE_FOLDER_H

#include <symtop/error.h>
#include <symtop/vec.h>

#include <stdbool.h>
#include <stdint.h>

#define DRAFT_NAME "coarsened.tmp"

struct listed_file {
    uint32_t number;
    char name[32];
    uint64_t inode, modified;
    uint64_t size; /* on the disk, with its logs */
    bool has_log;
};

struct file_listing {
    struct listed_file *items;
    size_t count, capacity;
};

/* Without symbolic links, which SQLite is told to refuse; to be freed. */
char *folder_resolve(const char *folder, struct error *error);
/* Makes the folder if need be, keeps it private, and locks it for as long as the descriptor that
 * it returns is open. */
int folder_claim(const char *folder, struct error *error);

/* Oldest first. */
int folder_list(const char *folder, struct file_listing *files, struct error *error);
/* Fills in all but the number and the name. Returns false where it is no regular file. */
bool folder_measure(const char *folder, struct listed_file *file);
struct listed_file folder_name_file(uint32_t number, uint64_t time);
/* To be freed. */
char *folder_path(const char *folder, const struct listed_file *file);
void folder_remove(const char *folder, const struct listed_file *file);

#endif
