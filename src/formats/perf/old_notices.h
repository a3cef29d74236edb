/* Release 0.1.0 stored its notices without codes. */
#ifndef FORMATS_PERF_OLD_NOTICES_H
#define FORMATS_PERF_OLD_NOTICES_H

/* The code of a notice with this cause; "" for words that the release did not use. */
const char *old_notice_code(const char *cause);

#endif
