/* --- Script frames --- */
