/* The time that the screen shows. Its ends lie on whole buckets, so a frozen picture is the one
 * that was on screen, and stays so while samples arrive. */
#ifndef UI_STATE_PERIOD_H
#define UI_STATE_PERIOD_H

#include <symtop/query.h>

#define SPAN_ALL UINT64_MAX

struct period {
    uint64_t horizon, now; /* the history that is not forgotten */
    uint64_t span;
    bool frozen;
    uint64_t frozen_end;
    bool has_baseline;
    struct window baseline;
};

void period_set_span(struct period *period, uint64_t span);
/* `complete` where no more samples will come. */
void period_advance(struct period *period, uint64_t length, bool complete);
struct window period_window(const struct period *period);
/* As much of a long history around the window as lets the window be seen in it. */
struct window period_surroundings(const struct period *period);

/* Freezes the window with its end as near to `end` as the history allows. */
void period_freeze_at(struct period *period, uint64_t end);
void period_move(struct period *period, uint64_t step, bool later);
void period_shrink(struct period *period);
void period_widen(struct period *period);
void period_forget(struct period *period);

/* The first round length, such as 2 s or 5 min, that is at least `ns`. */
uint64_t period_round_length(uint64_t ns);

#endif
