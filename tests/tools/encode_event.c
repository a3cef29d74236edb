/* encode_event NAME: prints the attributes that symtop would open, which needs no such hardware. */
#include <symtop/events.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    struct event event;
    struct error error;
    if (argc != 2 || event_parse(argv[1], &event, &error) < 0)
        return 1;
    struct perf_event_attr attr = event_attr(&event);
    printf("type %u\nconfig %llu\nexclude_user %d\nexclude_kernel %d\nprecise_ip %d\n", attr.type,
           attr.config, (int)attr.exclude_user, (int)attr.exclude_kernel, (int)attr.precise_ip);
    return 0;
}
