/* The formats that are reached only by name or ending. */
#ifndef FORMATS_FORMAT_LIST_H
#define FORMATS_FORMAT_LIST_H

#include <symtop/formats.h>

extern const struct format format_folded, format_json, format_svg, format_pprof;

#endif
