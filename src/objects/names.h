/* Symbols in the form that people read. */
#ifndef OBJECTS_NAMES_H
#define OBJECTS_NAMES_H

/* The C++, Rust or Go name that `raw` encodes, to be freed; NULL where it encodes none. */
char *name_demangle(const char *raw);

/* A form for tables, to be freed: "ns::Index<int>::find(Key) const" gives "Index<…>::find". */
char *name_shorten(const char *full);

#endif
