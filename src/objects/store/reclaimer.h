/* Gives back what objects no longer need, on a thread of its own: first the file, then the tables,
 * and with the last reference the object. No other code frees an object while its store lasts. */
#ifndef OBJECTS_STORE_RECLAIMER_H
#define OBJECTS_STORE_RECLAIMER_H

#include <symtop/objects.h>

struct reclaimer;

struct reclaimer *reclaimer_new(struct object_store *store);
void reclaimer_free(struct reclaimer *reclaimer);
/* Does the work here, if no thread could be started for it. */
void reclaimer_poll(struct reclaimer *reclaimer);

#endif
