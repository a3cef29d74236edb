/* The fixed parts of a flame graph. They hold nothing from the profile, so no name can become code.
 */
#ifndef FORMATS_SVG_PAGE_H
#define FORMATS_SVG_PAGE_H

extern const char svg_style[], svg_controls[], svg_script[];

#endif
