/* The formats that are reached only by name or ending. Each has a file of its own. */
#ifndef FORMATS_EXPORTS_H
#define FORMATS_EXPORTS_H

#include <symtop/formats.h>

extern const struct format format_folded, format_json, format_svg, format_pprof;

#endif
