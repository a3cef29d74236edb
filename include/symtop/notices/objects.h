/* --- Programs and libraries --- */
