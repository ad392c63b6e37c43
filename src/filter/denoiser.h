/* Pictures in, denoised pictures out, some frames later. All pictures are in device memory. */
#ifndef DN_FILTER_DENOISER_H
#define DN_FILTER_DENOISER_H

#include "backend/backend.h"
#include "base/frame.h"
#include "filter/settings.h"

enum {
    /* From the start of a bar on, a job lays out its work as one that began earlier does. */
    DN_BAR_BEATS = 16
};

struct dn_denoiser;

struct dn_denoiser_setup {
    struct dn_stream *stream;
    const struct dn_denoise *denoise;
    struct dn_format format;
    bool interlaced; /* the two fields are filtered apart */
};

/* The device memory that dn_denoiser_open would take; fails as it would on a bad format. */
enum dn_status dn_denoiser_measure(const struct dn_denoiser_setup *setup, size_t *device_bytes,
                                   struct dn_error *err);

enum dn_status dn_denoiser_open(struct dn_denoiser **out, const struct dn_denoiser_setup *setup,
                                struct dn_error *err);
void dn_denoiser_close(struct dn_denoiser *denoiser);

/* The most frames that it ever holds: pushed and not yet pulled. */
int dn_denoiser_delay(const struct dn_denoiser *denoiser);

/* Enqueues a copy of the next frame, so picture may be reused by later work on the stream.
 * reference is the guide clip's frame, in the same format, or NULL if the job has none. beat is
 * the frame's time in the clip, in nominal frames. Call it
 * only when no frame is ready. It may sleep until work enqueued some frames ago is done. */
void dn_denoiser_push(struct dn_denoiser *denoiser, const struct dn_image *picture,
                      const struct dn_image *reference, int64_t beat);

/* Says that no frame follows, which makes the rest ready. */
void dn_denoiser_finish(struct dn_denoiser *denoiser);

bool dn_denoiser_ready(const struct dn_denoiser *denoiser);

/* Enqueues the making of the next frame, which must be ready. Only the bytes of its channels are
 * written, so alpha that lies between them stays. Errors show at the stream's next wait. */
void dn_denoiser_pull(struct dn_denoiser *denoiser, const struct dn_image *out);

/* The mean noise in each plane of the frames pulled so far, in 8-bit codes. False if it was neither
 * measured nor given. */
bool dn_denoiser_noise(const struct dn_denoiser *denoiser, double sigma[DN_MAX_PLANES]);

/* The same for the frame that was pulled last. */
bool dn_denoiser_latest_noise(const struct dn_denoiser *denoiser, double sigma[DN_MAX_PLANES]);

/* The scenes among the frames pulled so far. */
int64_t dn_denoiser_scenes(const struct dn_denoiser *denoiser);

#endif
