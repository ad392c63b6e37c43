/* The entry point: picks a command. */
#include <stdio.h>

int main(void)
{
    puts("denoised " DN_VERSION);
    return 0;
}
