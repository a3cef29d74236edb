#include <symtop/small_file.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int small_file_read(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = read(fd, text, size - 1);
    int result = length < 0 ? -errno : (int)length;
    close(fd);
    if (length > 0)
        text[length] = '\0';
    return result;
}

long small_file_number(const char *path, long otherwise)
{
    char text[32];
    return small_file_read(text, sizeof text, "%s", path) > 0 ? strtol(text, NULL, 10) : otherwise;
}
