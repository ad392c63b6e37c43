/* Declares the suite of each NAME_test.c; the Makefile makes the lists from the file names. */
#ifndef DN_TESTS_SUITES_H
#define DN_TESTS_SUITES_H

#include <check.h>

/* Starts the definition of a file's suite: DN_SUITE(param) { ... return suite; } */
#define DN_SUITE(name)                                                                             \
    Suite *name##_suite(void);                                                                     \
    Suite *name##_suite(void)

#endif
