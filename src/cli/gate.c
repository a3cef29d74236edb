/* `diff --fail-above`. */
#include "commands.h"

#include <symtop/comparison.h>

bool gate_fails(const struct report *report)
{
    struct table table;
    query_settle(report->profile, report->query, KEY_SYMBOL);
    query_table(report->profile, report->query, KEY_DSO | KEY_SYMBOL, &table);
    struct comparison comparison =
        comparison_of(&table.totals, profile_event(report->profile, report->query->event),
                      report->style->by, false);
    struct verdict verdict = comparison_judge(&comparison, &table, report->fail_above);
    comparison_sort(&comparison, &table);
    vec_each (row, &table.rows) {
        if (!comparison_exceeds(&comparison, row, report->fail_above))
            continue;
        struct change change =
            comparison_change(&comparison, row->baseline_self.weight, row->self.weight);
        message("%s%s%s grew by %.2f%% of BEFORE's total (%.2f to %.2f), which is above %g",
                row->function->name, *row->module ? " in " : "", row->module, change.points,
                change.low, change.high, report->fail_above);
    }
    if (verdict.needed_samples)
        message(TOO_FEW_SAMPLES, verdict.needed_samples);
    table_free(&table);
    return verdict.grown;
}
