/* Runs the Check suites. CK_RUN_SUITE=name picks one. */
#include <check.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/backend.h"

#define DECLARE(name) Suite *name##_suite(void);
UNIT_SUITES(DECLARE)
KERNEL_SUITES(DECLARE)

static int run(SRunner *runner, enum fork_status fork_status)
{
    srunner_set_fork_status(runner, fork_status);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures;
}

int main(void)
{
#define ADD(name) srunner_add_suite(runner, name##_suite());
    setenv("CK_DEFAULT_TIMEOUT", "120", 0);
    SRunner *runner = srunner_create(NULL);
    UNIT_SUITES(ADD)
    int failures = run(runner, CK_FORK_GETENV);

    /* CUDA is slow to start and does not survive a fork, so these share one process and go last. */
    runner = srunner_create(NULL);
    KERNEL_SUITES(ADD)
    failures += run(runner, CK_NOFORK);

    struct dn_device devices[DN_MAX_DEVICES];
    if (dn_devices_list(devices) > 1)
        printf("The kernel suites ran on %s too.\n", devices[0].description);
    else
        puts("No GPU: the CUDA kernels were skipped.");
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
