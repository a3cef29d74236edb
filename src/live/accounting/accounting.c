#include "accounting.h"

static void ignore(struct accounting *accounting)
{
    (void)accounting;
}

static void ignore_thread(struct accounting *accounting, const struct thread *thread)
{
    (void)accounting, (void)thread;
}

static void ignore_counting(struct accounting *accounting, bool counting, uint64_t time)
{
    (void)accounting, (void)counting, (void)time;
}

static void ignore_record(struct accounting *accounting, const struct thread *thread,
                          const struct record *record, struct runtime_note *note)
{
    (void)accounting, (void)thread, (void)record, (void)note;
}

static void ignore_wakeup(struct accounting *accounting, const struct wakeup *wakeup)
{
    (void)accounting, (void)wakeup;
}

static void leave_samples(struct accounting *accounting, struct batch *batch)
{
    (void)accounting, (void)batch;
}

static void credit_nothing(struct accounting *accounting, uint64_t time, struct batch *credits)
{
    (void)accounting, (void)time, (void)credits;
}

static uint64_t poll_as_usual(uint64_t now, uint64_t usual)
{
    (void)now;
    return usual;
}

struct accounting *cpu_accounting_new(const struct accounting_setup *setup)
{
    (void)setup;
    static struct accounting cpu = {.add_thread = ignore_thread,
                                    .end_thread = ignore_thread,
                                    .forget_thread = ignore_thread,
                                    .read_states = ignore,
                                    .set_counting = ignore_counting,
                                    .apply = ignore_record,
                                    .wake = ignore_wakeup,
                                    .note_loss = ignore,
                                    .take_samples = leave_samples,
                                    .tick = credit_nothing,
                                    .finish = credit_nothing,
                                    .poll_interval = poll_as_usual,
                                    .destroy = ignore};
    return &cpu;
}
