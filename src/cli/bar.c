/* The progress bar. */
#include "cli/bar.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    CELLS = 24
};

void dn_bar_draw(const struct dn_progress *progress)
{
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window))
        return;
    char cells[CELLS + 1] = "", bar[64] = "", frames[32] = "", speed[32] = "", left[32] = "";
    for (int i = 0; i < CELLS; i++)
        cells[i] = progress->percent * CELLS >= (i + 1) * 100 ? '#' : '-';
    if (isfinite(progress->percent))
        snprintf(bar, sizeof bar, "[%s] %3.0f%%  ", cells, floor(progress->percent));
    if (progress->frames_done > 0)
        snprintf(frames, sizeof frames, "  frame %lld", (long long)progress->frames_done);
    if (progress->fps > 0)
        snprintf(speed, sizeof speed, "  %.1f fps", progress->fps);
    if (progress->eta_seconds >= 0 && progress->eta_seconds < 1e9) {
        const int seconds = (int)ceil(progress->eta_seconds);
        snprintf(left, sizeof left, "  %d:%02d:%02d left", seconds / 3600, seconds / 60 % 60,
                 seconds % 60);
    }
    char line[256];
    snprintf(line, sizeof line, "%s%s%s%s%s", bar, progress->phase, speed, left, frames);
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : 79, line);
}

void dn_bar_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}
