/* --- Reading and writing files --- */
