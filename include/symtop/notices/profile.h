/* --- The history --- */

#define NOTICE_CALLERS_EVICTED                                                                     \
    NOTICE("callers-evicted",                                                                      \
           "at the memory bound, callers of rare stacks were given up; self shares are right, "    \
           "but the callers' totals are too low",                                                  \
           "raise --max-memory")

#define NOTICE_FUNCTIONS_EVICTED                                                                   \
    NOTICE("functions-evicted",                                                                    \
           "at the memory bound, rare functions were given up with their callers; their samples "  \
           "are the self of [evicted]",                                                            \
           "raise --max-memory")
