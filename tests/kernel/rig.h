/* What the kernel suites share: every back end to test on, seeded pictures, and a whole denoiser.
 */
#ifndef DN_TESTS_KERNEL_RIG_H
#define DN_TESTS_KERNEL_RIG_H

#include "backend/arena.h"
#include "filter/settings.h"

/* Frames in ordinary memory, each plane with stride_px equal to its width. */
struct clip {
    struct dn_format format;
    int count;
    struct dn_frame *frame;
};

/* An open stream for each instruction set, then one for a GPU if there is one. */
int rig_stream_count(void);
struct dn_stream *rig_stream(int index);

uint32_t rig_random(uint32_t *seed);
double rig_gaussian(uint32_t *seed);

struct clip clip_new(struct dn_format format, int count);
void clip_free(struct clip *clip);

/* Adds white noise of sigma 8-bit codes to every plane. */
void clip_add_noise(struct clip *clip, double sigma, uint32_t seed);

/* A textured picture that moves by (dx, dy) luma pixels a frame. The seed picks the picture. */
struct clip clip_moving(struct dn_format format, int count, int dx, int dy, uint32_t seed);

/* Of one plane, over count frames from first; 99 if they are equal. */
double clip_psnr(const struct clip *a, const struct clip *b, int plane, int first, int count);

/* Fails at the first sample that differs by more than tolerance codes, and says where. */
void clip_assert_near(const struct clip *got, const struct clip *wanted, int tolerance,
                      const char *label);

struct dn_plane rig_upload(struct dn_arena *arena, const struct dn_plane *host);
void rig_download(struct dn_stream *stream, void *to, const void *from, size_t bytes);
void rig_copy_frame(struct dn_stream *stream, const struct dn_frame *to,
                    const struct dn_frame *from);

/* Settings from words such as "algorithm=nlmeans h=3"; algorithm, if given, comes first. */
struct dn_denoise rig_settings(const char *words);

struct rig_job {
    const char *settings;
    const struct clip *input;
    const struct clip *reference; /* may be NULL */
    bool interlaced;
    bool one_bar;                /* the clock stands still */
    double sigma[DN_MAX_PLANES]; /* set by rig_denoise: the noise reported, or -1 */
    int scenes;                  /* likewise */
};

struct clip rig_denoise(struct dn_stream *stream, struct rig_job *job);

#endif
