/* Working out and reporting progress. */
#include "pipeline/meter.h"

#include <math.h>

#include "base/clock.h"

static void tell(struct dn_meter *meter)
{
    static const char *const phases[] = {"probing", "denoising", "finishing", "verifying"};
    const int64_t taken = meter->frames_taken;
    const int64_t total =
        meter->frames_total < 0 || meter->frames_total >= taken ? meter->frames_total : taken;
    /* An encoder takes dozens of frames at once and works through them at the end. */
    const double done = (double)(taken + meter->frames_done) / 2;
    const double fps = done > 0 ? done / (dn_clock_seconds() - meter->began) : NAN;
    if (total > 0)
        meter->percent = fmax(meter->percent, floor(990 * done / (double)total) / 10);
    const struct dn_progress progress = {
        .phase = phases[meter->phase],
        .percent = meter->percent,
        .fps = round(fps * 10) / 10,
        .eta_seconds = total > 0 ? round(((double)total - done) / fps * 10) / 10 : NAN,
        .frames_done = taken,
        .frames_total = total,
        .work_done = meter->report->work + taken + meter->frames_done,
    };
    meter->run->on_progress(meter->run->context, &progress);
}

static void *tick(void *context)
{
    struct dn_meter *meter = context;
    pthread_mutex_lock(&meter->lock);
    while (meter->running) {
        tell(meter);
        const double next = dn_clock_seconds() + 0.1;
        const struct timespec until = {(time_t)next, (long)(fmod(next, 1) * 1e9)};
        pthread_cond_clockwait(&meter->wake, &meter->lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&meter->lock);
    return NULL;
}

void dn_meter_start(struct dn_meter *meter, const struct dn_run *run,
                    const struct dn_report *report)
{
    *meter = (struct dn_meter){.run = run,
                               .report = report,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .wake = PTHREAD_COND_INITIALIZER,
                               .running = run->on_progress,
                               .frames_total = -1,
                               .percent = NAN};
    if (meter->running && pthread_create(&meter->thread, NULL, tick, meter))
        meter->running = false;
}

void dn_meter_enter(struct dn_meter *meter, enum dn_phase phase, int64_t frames_total)
{
    pthread_mutex_lock(&meter->lock);
    meter->phase = phase;
    meter->frames_total = frames_total;
    if (phase == DN_PHASE_DENOISING)
        meter->began = dn_clock_seconds();
    if (meter->running)
        tell(meter);
    pthread_mutex_unlock(&meter->lock);
}

void dn_meter_stop(struct dn_meter *meter)
{
    pthread_mutex_lock(&meter->lock);
    const bool was_running = meter->running;
    meter->running = false;
    pthread_cond_signal(&meter->wake);
    pthread_mutex_unlock(&meter->lock);
    if (was_running)
        pthread_join(meter->thread, NULL);
}
