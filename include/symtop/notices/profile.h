/* --- The history --- */
