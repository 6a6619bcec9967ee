/* The check of this machine, which towline-info and Python's package both hold. */
#ifndef TOWLINE_INFO_CHECK_H
#define TOWLINE_INFO_CHECK_H

/* Prints a table of checked solves and formulas on each device. Returns 0 if all were right. */
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
int towline_check(void);

#endif
