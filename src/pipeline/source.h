/* An input's frames, denoised. Decoding and filtering each run ahead on a thread of their own. */
#ifndef DN_PIPELINE_SOURCE_H
#define DN_PIPELINE_SOURCE_H

#include "filter/denoiser.h"
#include "job/spec.h"
#include "media/decoder.h"

struct dn_source;

struct dn_source_setup {
    const struct dn_spec *spec; /* for denoise, decoder, on_damage and on_format_change */
    struct dn_input *input;     /* open and trimmed; the source reads it until it is closed */
    struct dn_input *guide;     /* the same for the guide clip, or NULL */
    struct dn_stream *stream;
    int threads;                /* for each decoder */
    bool tight;                 /* frames are to have no gaps between their rows */
    bool preview;               /* the first frames are wanted soon, and damage need not be found */
    bool encoder_is_slow;       /* so the cores that NVDEC frees are of use */
    AVBufferRef *device_frames; /* frames are to stay on the device, in these; may be NULL */
    dn_packet_fn *on_other;     /* as in struct dn_decoder_setup */
    /* Each may be NULL, and is lent every frame on its stage's thread. The second is lent only the
     * properties, just after the denoiser's pull. */
    void (*on_decoded)(void *context, const AVFrame *frame);
    void (*on_filtered)(void *context, const AVFrame *frame, const struct dn_denoiser *denoiser);
    void *context;
};

struct dn_source_totals {
    bool on_hardware, noise_known;
    double noise[DN_MAX_PLANES];
    int64_t scenes;
    double decode_seconds, filter_seconds; /* at work, not waiting for another stage */
};

/* Opens the job's guide clip if it has one, at the same part as input. Close it in any case. */
enum dn_status dn_reference_open(struct dn_input *guide, const struct dn_input *input,
                                 const struct dn_spec *spec, struct dn_error *err);

/* Close it after a failure too. */
enum dn_status dn_source_open(struct dn_source **out, const struct dn_source_setup *setup,
                              struct dn_error *err);

/* Closing early sets the report's stop flag. */
void dn_source_close(struct dn_source *source);

/* The next frame, in the picture's working format and with all the properties of the one that it
 * came from. At the end, *done is set instead. */
enum dn_status dn_source_next(struct dn_source *source, AVFrame *frame, bool *done,
                              struct dn_error *err);

/* Stops for the caller's failure in err. If the source had failed first, which makes others seem
 * canceled, err becomes that. Returns its status. */
enum dn_status dn_source_abandon(struct dn_source *source, struct dn_error *err);

/* For use after the end. */
struct dn_source_totals dn_source_totals(const struct dn_source *source);

#endif
