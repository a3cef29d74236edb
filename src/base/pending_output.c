#include <symtop/pending_output.h>
#include <symtop/vec.h>

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(const char *) paths;

void pending_output_begin(const char *path)
{
    pthread_mutex_lock(&lock);
    vec_push(&paths, path);
    pthread_mutex_unlock(&lock);
}

void pending_output_end(const char *path)
{
    pthread_mutex_lock(&lock);
    vec_each (pending, &paths)
        if (*pending == path) {
            *pending = paths.items[--paths.count];
            break;
        }
    pthread_mutex_unlock(&lock);
}

bool pending_outputs_exist(void)
{
    pthread_mutex_lock(&lock);
    bool exist = paths.count;
    pthread_mutex_unlock(&lock);
    return exist;
}

bool pending_outputs_describe(char *text, size_t size)
{
    *text = '\0';
    pthread_mutex_lock(&lock);
    vec_each (path, &paths) {
        size_t length = strlen(text);
        snprintf(text + length, size - length, "%s%s", length ? ", " : "",
                 strcmp(*path, "-") ? *path : "the standard output");
    }
    pthread_mutex_unlock(&lock);
    return *text;
}
