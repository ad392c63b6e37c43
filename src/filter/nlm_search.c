/* Sets up the search that nlmeans and fastnlm share. */
#include "filter/nlm_search.h"

struct dn_nlm_frames dn_nlm_frames_of(const struct dn_view *view, int radius, int peak)
{
    struct dn_nlm_frames frames = {.radius = radius, .guide_peak = peak};
    for (int k = -radius; k <= radius; k++)
        frames.guide[radius + k] = frames.value[radius + k] =
            &view->slot[dn_clamp(k, -view->before, view->after)]->picture;
    return frames;
}

/* Squares of 8-bit codes fit a distance as they are. Deeper codes are scaled down until all of
 * theirs do, unless that leaves too few steps within h. Then a distance may overflow instead, so
 * long as one that does is enough to take all weight from its patch. */
static void choose_scale(struct dn_nlm_search *search, double h)
{
    const double fewest_steps = 2, most_steps = 19, weightless = 75;
    const int side = 2 * search->patch_radius + 1;
    search->scale = 1;
    while (search->guide_peak > UINT8_MAX && search->metric != DN_NLM_ABSOLUTE) {
        const double steps = h * search->scale;
        const bool may_overflow =
            steps < 2 * fewest_steps &&
            weightless * steps * steps * side * side * search->channels < DN_NLM_MAX_DISTANCE;
        if (may_overflow || (steps <= most_steps && !dn_nlm_overflows(search)))
            break;
        search->scale /= 2;
    }
    search->redness = 1 / (6 * (float)search->guide_peak * search->scale);
}

void dn_nlm_aim(struct dn_nlm_search *search, const struct dn_group *group,
                const struct dn_nlm_frames *frames, const struct dn_frame *out, double h)
{
    search->width = group->width;
    search->height = group->height;
    search->stride_px = out->plane[group->first].stride_px;
    search->channels = group->planes;
    search->centre = frames->radius;
    search->frames = 2 * frames->radius + 1;
    for (int c = 0; c < group->planes; c++) {
        search->out[c] = out->plane[group->first + c].data;
        for (int k = 0; k < search->frames; k++) {
            search->guide[k][c] = frames->guide[k]->plane[group->first + c].data;
            search->value[k][c] = frames->value[k]->plane[group->first + c].data;
        }
    }
    search->guide_peak = frames->guide_peak;
    choose_scale(search, h);
}

void dn_nlm_search_nothing(struct dn_nlm_search *search)
{
    memmove(search->guide[0], search->guide[search->centre], sizeof *search->guide);
    memmove(search->value[0], search->value[search->centre], sizeof *search->value);
    search->centre = search->search_radius = 0;
    search->frames = 1;
}
