/* One function's source lines and instructions, with the samples that fell on them. */
#ifndef SYMTOP_ANNOTATION_H
#define SYMTOP_ANNOTATION_H

#include <symtop/query.h>

enum annotation_line_kind {
    LINE_FILE, /* a heading: the path of the lines that follow */
    LINE_SOURCE,
    LINE_INSTRUCTION,
};

struct annotation_line {
    enum annotation_line_kind kind;
    uint32_t line;       /* of a source line */
    uint64_t address;    /* of an instruction */
    char *text;          /* untrusted; tabs are expanded */
    struct amount self;  /* sampled here */
    struct amount calls; /* sampled in what is called from here */
};

struct annotation {
    struct amount self, total;
    /* Source in file order, each line followed by its instructions; without lines, the
     * instructions in address order. */
    VEC(struct annotation_line) lines;
    size_t hottest;        /* index of the line to open on */
    struct notice missing; /* what could not be shown; an empty cause where nothing is missing */
    bool loading;
};

void annotation_free(struct annotation *annotation);

#endif
